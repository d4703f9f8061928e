// The spellings of a store's URI.

#ifndef LARDER_FLOW_MODEL_CONFIG_STORE_URI_H_
#define LARDER_FLOW_MODEL_CONFIG_STORE_URI_H_

#include <string>
#include <string_view>

namespace larder {

// `uri`, with a relative path in it taken to start from `folder`.
std::string ResolveStoreUri(std::string_view uri, const std::string& folder);

// Whether they name one store, as far as their text and the file system's links tell.
bool IsSameStore(std::string_view a, std::string_view b);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_STORE_URI_H_
