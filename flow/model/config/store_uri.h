// Resolves and compares store URIs. One store can have several spellings, such as a relative and an
// absolute path, or `redis://` and `valkey://`.

#ifndef LARDER_FLOW_MODEL_CONFIG_STORE_URI_H_
#define LARDER_FLOW_MODEL_CONFIG_STORE_URI_H_

#include <string>
#include <string_view>

namespace larder {

// Returns `uri`, with a relative `rocksdb:` path resolved against `folder`.
std::string ResolveStoreUri(std::string_view uri, const std::string& folder);

// Whether two URIs name the same store, as far as their text and symbolic links show.
bool IsSameStore(std::string_view a, std::string_view b);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_STORE_URI_H_
