#ifndef LARDER_FLOW_MODEL_COMPILE_COMPILER_BUILD_H_
#define LARDER_FLOW_MODEL_COMPILE_COMPILER_BUILD_H_

#include <string_view>

namespace larder {

// A digest of the source of the compiler and of all that it links. The build writes the definition.
std::string_view CompilerBuild();

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_COMPILER_BUILD_H_
