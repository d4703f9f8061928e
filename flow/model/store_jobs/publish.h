// The jobs that publish a generation: imports, updates and compactions. `larder-ctl store` and
// Python's `larder.Store` both run them. docs/reference/ctl.md has their rules.
//
// The functions are thread-safe, and use their arguments only during the call. They fail as
// RowFiles, ps::Import, ps::Update and ps::Compact do, and then leave no generation behind. Only an
// import creates the store.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_PUBLISH_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_PUBLISH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/row_files/row_files.h"
#include "flow/model/store_jobs/lazy_store.h"
#include "flow/model/store_jobs/store_progress.h"
#include "ps/store/generation.h"

namespace larder {

struct Published {
  ps::Generation generation;
  // Why models may not start using the generation.
  std::vector<std::string> warnings;
  // False if a compaction found its work already done.
  bool is_new = true;
};

struct ImportRowsOptions {
  // If not empty, the ONNX file whose weights the rows belong to.
  std::string model;
  bool allow_missing_tables = false;
  StoreProgress progress;
};

absl::StatusOr<Published> ImportRows(const LazyStore& store, absl::Span<const RowFilesSpec> tables,
                                     const ImportRowsOptions& options = {});

// Imports the tables of an ONNX file, as ImportTables does.
absl::StatusOr<Published> ImportModel(const LazyStore& store, const std::string& path,
                                      const std::string& config_path = "",
                                      const StoreProgress& progress = nullptr,
                                      const std::optional<RowFormat>& format = std::nullopt);

// What an update does to one table. Either the upserts have no rows, or they have keys too.
struct RowChangesSpec {
  RowFilesSpec upserts;
  std::vector<ArraySource> deletes;
};

struct UpdateRowsOptions {
  // As ps::UpdateSpec::parent.
  int64_t parent = 0;
  // If not empty, the ONNX file whose weights the new generation belongs to.
  std::string model;
  StoreProgress progress;
};

absl::StatusOr<Published> UpdateRows(const LazyStore& store,
                                     absl::Span<const RowChangesSpec> tables,
                                     const UpdateRowsOptions& options = {});

// `number` 0 means the pinned generation, or else the newest.
absl::StatusOr<Published> CompactRows(const LazyStore& store, int64_t number = 0,
                                      const StoreProgress& progress = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_PUBLISH_H_
