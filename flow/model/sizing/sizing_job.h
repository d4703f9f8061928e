// Reads a sample of a model's inputs once, and predicts the row cache's misses for each size of the
// cache. With sizing_report.h, this is all that `larder-ctl size` does besides reading its flags.

#ifndef LARDER_FLOW_MODEL_SIZING_SIZING_JOB_H_
#define LARDER_FLOW_MODEL_SIZING_SIZING_JOB_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/source_options.h"
#include "flow/model/options.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/sizing/cache_simulation.h"
#include "flow/model/sizing/miss_curve.h"

namespace larder {

// The settings of one job. Only the first two are required.
struct SizingJob {
  // The path of an ONNX file.
  std::string model;
  // The path of the sample, which is read and batched exactly as a ScoringJob's input is.
  Paths input;
  // If not empty, the path for a plot of the curve, as SVG.
  std::string plot;
  SourceOptions reading;
  SimulationOptions simulation;
  // The job creates a runtime of its own with these options, but always on the CPU and with no room
  // for rows. A model's ids are the same on every device.
  RuntimeOptions runtime;
  LoadOptions load;
};

// Returns when the whole sample has been read. The job keeps no reference to its arguments
// afterwards, and jobs may run at the same time.
//
// Cancelled if the observer asks to stop; InvalidArgument for a pipeline file or a sample without
// lookups. Also fails as Runtime::Load, Model::VisitIds and CacheSimulation do, for an input that
// cannot be read, and for a plot that cannot be written or would overwrite one of the job's inputs.
// The plot appears whole, and only if the job succeeds.
absl::StatusOr<MissCurve> RunSizingJob(const SizingJob& job, JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SIZING_SIZING_JOB_H_
