// Serving a program's lookups from a row cache.

#ifndef LARDER_FLOW_MODEL_TABLES_CACHED_ROWS_H_
#define LARDER_FLOW_MODEL_TABLES_CACHED_ROWS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/types/span.h"
#include "flow/model/model.h"
#include "flow/program/executor/lookups/row_source.h"
#include "ps/row_cache.h"
#include "ps/table.h"

namespace larder {

// A table in a row cache, with what a program makes of its ids before the cache sees them.
struct ServedTable {
  // Its name is the one in its store, and it has no alias.
  TableReport Report(std::string device) const;

  ps::Table* table = nullptr;
  program::IdRules rules;
  std::atomic<int64_t> wraps = 0;
  std::atomic<int64_t> refusals = 0;
};

// `tables` are by their positions in the program, and null where another device keeps one. They and
// the cache outlive the source.
std::unique_ptr<program::RowSource> RowSourceOver(ps::RowCache& cache,
                                                  absl::Span<ServedTable* const> tables);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_CACHED_ROWS_H_
