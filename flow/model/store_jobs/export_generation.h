// The jobs that copy a generation out of a store, in the forms of flow/io/row_files/export_rows.h.
// A `number` of 0 means the pinned generation, or else the newest.
//
// The functions are thread-safe, and use their arguments only during the call. They fail as
// ps::Store::OpenTables and the functions of export_rows.h do.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_EXPORT_GENERATION_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_EXPORT_GENERATION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/row_files/export_rows.h"
#include "flow/model/store_jobs/lazy_store.h"
#include "flow/model/store_jobs/store_progress.h"
#include "ps/store/generation.h"

namespace larder {

// Writes a new folder, and returns the generation that the folder holds.
absl::StatusOr<ps::Generation> ExportGeneration(const LazyStore& store, int64_t number,
                                                const std::string& folder,
                                                const StoreProgress& progress = nullptr,
                                                ExportFormat format = ExportFormat::kNpy);

// Reads the tables with these names, or all tables, into memory. NotFound for an unknown name.
absl::StatusOr<std::vector<TableTensors>> ReadGeneration(
    const LazyStore& store, int64_t number,
    const std::optional<std::vector<std::string>>& names = std::nullopt,
    const StoreProgress& progress = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_EXPORT_GENERATION_H_
