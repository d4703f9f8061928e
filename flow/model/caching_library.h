// The implementation of FunctionLibrary, which keeps its loaded models and functions in a function
// cache.

#ifndef LARDER_FLOW_MODEL_CACHING_LIBRARY_H_
#define LARDER_FLOW_MODEL_CACHING_LIBRARY_H_

#include <memory>

#include "flow/model/engine.h"
#include "flow/model/function_library.h"

namespace larder {

// Returns an empty library that loads its models onto `engine`.
std::unique_ptr<FunctionLibrary> NewCachingLibrary(std::shared_ptr<const Engine> engine);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CACHING_LIBRARY_H_
