// Reads the flags that name a store, a namespace and a generation.

#ifndef LARDER_TOOLS_FLAGS_STORE_FLAGS_H_
#define LARDER_TOOLS_FLAGS_STORE_FLAGS_H_

#include <cstdint>
#include <string>

#include "ps/store/generation.h"

namespace larder {

std::string StoreFromFlags();
int StoreTimeoutFromFlags();

std::string NamespaceFromFlags(const std::string& otherwise = ps::kDefaultNamespace);

// Returns --generation, or 0 if it is not given.
int64_t GenerationFromFlags();

}  // namespace larder

#endif  // LARDER_TOOLS_FLAGS_STORE_FLAGS_H_
