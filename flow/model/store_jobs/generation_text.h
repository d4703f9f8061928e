// The words and totals with which a generation is described to users. The functions keep no state.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_GENERATION_TEXT_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_GENERATION_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ps/store/generation.h"

namespace larder {

int64_t RowsOf(const ps::Generation& generation);
int64_t BytesOf(const ps::Generation& generation);

// "published", "pinned", "unfinished", "damaged" or "newer format".
std::string StateOf(const ps::Generation& generation);

// "import", "update" or "compaction".
std::string KindOf(const ps::Generation& generation);

// The counts of the rows that an update changed in the table at `position`, or null if it changed
// none. The result points into `generation`.
const ps::TableLayer* LayerOf(const ps::Generation& generation, size_t position);

// Returns the count with its noun, as in "1 row" and "2 rows".
std::string Counted(int64_t count, std::string_view noun);

// Returns text such as "generation default/3 (2 tables, 4000 rows, 1.0 MiB)".
std::string Summary(const ps::Generation& generation);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_GENERATION_TEXT_H_
