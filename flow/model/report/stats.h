// The --stats report as JSON.

#ifndef LARDER_FLOW_MODEL_REPORT_STATS_H_
#define LARDER_FLOW_MODEL_REPORT_STATS_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "flow/model/report/stats.pb.h"

namespace larder {

// All that the model loaded from `path` tells of itself, its tables included.
void AddModel(const std::string& path, const Model& model, RunStats& stats);

void AddTable(const TableReport& report, RunStats& stats);

// Every field is present, zeros included, and numbers are not quoted.
absl::StatusOr<std::string> FormatStats(const RunStats& stats);

absl::StatusOr<RunStats> ReadStats(const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_REPORT_STATS_H_
