// Shrinks the tables of an ONNX file, and measures what that does to its scores. This is all that
// `larder-ctl quantize` and Python's `larder.quantize` do besides reading their arguments.

#ifndef LARDER_FLOW_MODEL_QUANTIZE_QUANTIZE_JOB_H_
#define LARDER_FLOW_MODEL_QUANTIZE_QUANTIZE_JOB_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "device/row_format.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/source_options.h"
#include "flow/model/options.h"
#include "flow/model/quantize/score_drift.h"
#include "flow/model/store_jobs/store_progress.h"

namespace larder {

// Only the first three settings are required.
struct QuantizeJob {
  // The path of an ONNX file.
  std::string model;
  // A new or empty folder, which gets model.onnx, model.onnx.data and any config of the model.
  std::string output;
  // "float16", "int8" or "int4".
  std::string rows;
  // If not empty, the path of a sample, which is read and batched exactly as a ScoringJob's input
  // is.
  Paths sample;
  SourceOptions reading;
  // For the runtimes that score the sample. They must name no store, and the precision applies only
  // to the new model.
  RuntimeOptions runtime;
  LoadOptions load;
  StoreProgress progress;
};

struct QuantizedTable {
  std::string name;
  RowFormat format_before;
  RowFormat format_after;
  // As caches and stores hold the rows.
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
  // Why the table was left as it is, or empty.
  std::string left_because;
};

struct QuantizeReport {
  std::string model;  // The path of the new ONNX file.
  std::vector<QuantizedTable> tables;
  std::vector<OutputDrift> drifts;  // Empty without a sample.
};

// Memory does not grow with the tables. The folder appears whole, and only if the job succeeds. The
// job keeps no reference to its settings afterwards, and jobs may run at the same time.
//
// FailedPrecondition if no table can be made smaller, or if the model's rows are in a store.
// InvalidArgument for a row that the format cannot hold, such as one with NaN. Also fails as
// Runtime::Load, MeasureDrift and `progress` do.
absl::StatusOr<QuantizeReport> RunQuantizeJob(const QuantizeJob& job);

// The report as tables of plain text.
std::string FormatQuantizeReport(const QuantizeReport& report);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_QUANTIZE_QUANTIZE_JOB_H_
