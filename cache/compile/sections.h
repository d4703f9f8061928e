#ifndef LARDER_CACHE_COMPILE_SECTIONS_H_
#define LARDER_CACHE_COMPILE_SECTIONS_H_

#include <functional>
#include <map>
#include <string>

namespace larder {

// A compiled artifact: byte strings by name. The cache gives neither any meaning.
using Sections = std::map<std::string, std::string, std::less<>>;

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_SECTIONS_H_
