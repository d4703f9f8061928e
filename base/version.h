#ifndef LARDER_BASE_VERSION_H_
#define LARDER_BASE_VERSION_H_

#include <string_view>

namespace larder {

// The release. Written nowhere else.
inline constexpr std::string_view kLarderVersion = "0.1.0";

}  // namespace larder

#endif  // LARDER_BASE_VERSION_H_
