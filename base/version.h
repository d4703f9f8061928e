// Larder's version number.

#ifndef LARDER_BASE_VERSION_H_
#define LARDER_BASE_VERSION_H_

#include <string_view>

namespace larder {

// This is the only place where the version is written.
inline constexpr std::string_view kLarderVersion = "0.1.0";

}  // namespace larder

#endif  // LARDER_BASE_VERSION_H_
