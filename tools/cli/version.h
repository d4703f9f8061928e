#ifndef LARDER_TOOLS_CLI_VERSION_H_
#define LARDER_TOOLS_CLI_VERSION_H_

#include <string_view>

namespace larder {

// The release. Written nowhere else.
inline constexpr std::string_view kLarderVersion = "0.1.0";

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_VERSION_H_
