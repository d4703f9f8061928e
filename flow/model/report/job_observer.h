// How a scoring or training job talks to its caller. A job prints nothing and handles no signals
// itself, so the same job can run in a terminal, a notebook or a test.

#ifndef LARDER_FLOW_MODEL_REPORT_JOB_OBSERVER_H_
#define LARDER_FLOW_MODEL_REPORT_JOB_OBSERVER_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "flow/model/options.h"

namespace larder {

// Override the methods that you need: the base class ignores every report, and never stops a job.
// Every method is called on the thread that runs the job. The observer must outlive the job.
class JobObserver {
 public:
  virtual ~JobObserver() = default;

  // Called once, when the model has loaded.
  virtual void OnModelLoaded(const LoadReport& /*report*/) {}

  // Receives whole lines of results, such as an epoch's loss. An error ends the job.
  virtual absl::Status OnResult(std::string_view /*lines*/) { return absl::OkStatus(); }

  virtual void OnWarning(std::string_view /*message*/) {}

  // Called for every batch. `describe` formats one line on how far the job has come, so an observer
  // that shows only a few of those lines pays only for those.
  virtual void OnProgress(absl::FunctionRef<std::string()> /*describe*/) {}

  // Called with true when the job begins to hold work that it would save if it were asked to stop,
  // and with false afterwards. In between, prefer ShouldStop to ending the process.
  virtual void OnUnsavedWork(bool /*has_unsaved_work*/) {}

  // Asked between batches, and between the kernels of a batch that is being scored. If it returns
  // true, the job ends with Cancelled; a training job takes a checkpoint first.
  virtual bool ShouldStop() { return false; }
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_REPORT_JOB_OBSERVER_H_
