// The type of the values that the compile cache stores: a plain map that owns its strings.

#ifndef LARDER_CACHE_COMPILE_SECTIONS_H_
#define LARDER_CACHE_COMPILE_SECTIONS_H_

#include <functional>
#include <map>
#include <string>

namespace larder {

// A compiled artifact, as named byte strings. The cache interprets neither the names nor the bytes.
using Sections = std::map<std::string, std::string, std::less<>>;

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_SECTIONS_H_
