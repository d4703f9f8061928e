// Reports the cells that --fill has given a value.

#ifndef LARDER_FLOW_MODEL_REPORT_FILLS_H_
#define LARDER_FLOW_MODEL_REPORT_FILLS_H_

#include <string>

#include "flow/io/batches/columns/fill_counts.h"
#include "flow/io/formats/text.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/report/stats.h"

namespace larder {

// Warns with the counts, if there are any, and adds them to `stats`.
inline void ReportFills(const FillCounts& filled, JobObserver& observer, RunStats& stats) {
  for (const auto& [column, cells] : filled.ByColumn())
    (*stats.mutable_filled_cells())[Printable(column)] = cells;
  if (const std::string summary = filled.Summary(); !summary.empty()) observer.OnWarning(summary);
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_REPORT_FILLS_H_
