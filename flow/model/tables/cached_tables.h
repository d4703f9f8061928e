// A model's tables in the row caches of the engine's devices. Scoring (tables.h) and training
// (training_tables.h) both use this class to add their tables to the caches, to serve their
// programs' lookups and to report statistics.

#ifndef LARDER_FLOW_MODEL_TABLES_CACHED_TABLES_H_
#define LARDER_FLOW_MODEL_TABLES_CACHED_TABLES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/model/tables/bound_table.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/program.pb.h"
#include "ps/row_cache.h"
#include "ps/store/row_store.h"
#include "ps/table.h"

namespace larder {

// One table whose lookups a row cache serves. The table may be resident or cached.
struct ServedTable {
  std::string name;  // As programs name the table.
  BoundTable bound;
  int device = 0;  // A position in the engine's group.
  program::IdRules rules;
  ps::Table* table = nullptr;  // The table's handle in the row cache.

  // Programs wrap and refuse ids before the row cache sees them, so these are counted here.
  std::atomic<int64_t> wraps = 0;
  std::atomic<int64_t> refusals = 0;
};

// To set it up, Declare each table, call AddToCaches once, and then get the programs' sources.
// After that, the sources and the const methods are thread-safe. The engine must outlive this
// object.
class CachedTables {
 public:
  explicit CachedTables(const Engine& engine);
  ~CachedTables();

  // Appends a table. The result lives as long as this object. To serve a writable table, add it to
  // the row cache yourself and set the result's `table`, which must outlive this object.
  ServedTable& Declare(std::string name, BoundTable bound, int device = 0);

  // Adds every table that has no handle yet to its device's row cache, as a read-only table. Fails
  // as RowCache::AddTables does.
  absl::Status AddToCaches();

  // Returns a source for `program`'s lookups in the tables on `device`. All of the program's tables
  // must have been declared. The source lives as long as this object.
  program::RowSource& NewSource(const program::Program& program, int device = 0);

  // Wraps `rows` so that its reads show in the engine's trace, if the engine has one.
  std::shared_ptr<ps::RowStore> Traced(std::shared_ptr<ps::RowStore> rows) const;

  // The tables, in the order in which they were declared.
  size_t size() const { return tables_.size(); }
  ServedTable& operator[](size_t index) { return tables_[index]; }
  const ServedTable& operator[](size_t index) const { return tables_[index]; }
  std::vector<TableReport> Reports() const;

  // Whether a prefetch could make batches faster; see ps::Table::gains_from_prefetch.
  bool GainFromPrefetch() const;

  // See the methods of Model.
  HotIds CollectHotIds() const;
  int64_t Warm(const HotIds& ids) const;

 private:
  struct DeviceTables;

  absl::Status AddToCache(int device);

  const Engine& engine_;
  std::deque<ServedTable> tables_;
  std::vector<std::unique_ptr<DeviceTables>> devices_;  // One for each device of the group.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_CACHED_TABLES_H_
