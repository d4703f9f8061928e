// Warnings that tell the user why models may not start using a generation that was just published.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_READER_WARNINGS_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_READER_WARNINGS_H_

#include <string>
#include <vector>

#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

// Warns if an earlier generation is pinned. Also warns if `generation` is an unowned import, while
// another generation of the same tables belongs to a model, which will ignore the import. Returns
// nothing if the store cannot be listed, since the generation is published all the same.
std::vector<std::string> ReaderWarnings(const ps::Store& store, const ps::Generation& generation);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_READER_WARNINGS_H_
