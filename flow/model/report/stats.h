// Fills in, formats and reads the JSON report that --stats writes. stats.proto lists its fields.

#ifndef LARDER_FLOW_MODEL_REPORT_STATS_H_
#define LARDER_FLOW_MODEL_REPORT_STATS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/model.h"
#include "flow/model/report/stats.pb.h"

namespace larder {

// Adds the version, devices, fallback operators, tables and generations of the model that was
// loaded from `path`.
void AddModel(const std::string& path, const Model& model, RunStats& stats);

// Adds all of a model's tables, and their overall hit rate.
void AddTables(absl::Span<const TableReport> tables, RunStats& stats);

// Call this after every batch, with the run's totals so far. It keeps `stats.progress` evenly
// spaced and short however long the run is, and calls `tables` only for the batches that it
// records.
void AddProgress(int64_t batches, int64_t rows, double seconds,
                 absl::FunctionRef<std::vector<TableReport>()> tables, RunStats& stats);

// Every field is present, zeros included, and numbers are not quoted.
absl::StatusOr<std::string> FormatStats(const RunStats& stats);

absl::StatusOr<RunStats> ReadStats(const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_REPORT_STATS_H_
