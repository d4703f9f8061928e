#ifndef LARDER_FLOW_MODEL_CACHING_LIBRARY_H_
#define LARDER_FLOW_MODEL_CACHING_LIBRARY_H_

#include <memory>

#include "flow/model/engine.h"
#include "flow/model/function_library.h"

namespace larder {

// An empty library whose ready functions live in a function cache.
std::unique_ptr<FunctionLibrary> NewCachingLibrary(std::shared_ptr<const Engine> engine);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CACHING_LIBRARY_H_
