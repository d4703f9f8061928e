// Identifies the build of the compiler. It is part of every compile key, so a changed compiler
// never takes an older compiler's programs from the cache.

#ifndef LARDER_FLOW_MODEL_COMPILE_COMPILER_BUILD_H_
#define LARDER_FLOW_MODEL_COMPILE_COMPILER_BUILD_H_

#include <string_view>

namespace larder {

// Returns a digest of the source of the compiler and its dependencies. The `compiler_digest` rule
// generates the definition.
std::string_view CompilerBuild();

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_COMPILER_BUILD_H_
