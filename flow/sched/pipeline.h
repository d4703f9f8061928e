// A running graph of stages.

#ifndef LARDER_FLOW_SCHED_PIPELINE_H_
#define LARDER_FLOW_SCHED_PIPELINE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/sched/message.h"
#include "flow/sched/pipeline_spec.h"
#include "flow/sched/plugin/loaders.h"
#include "flow/sched/request.h"
#include "flow/sched/stats.h"
#include "flow/signature.h"

namespace larder::sched {

// Thread-safe. Abstract only to keep its insides out of this header.
class Pipeline {
 public:
  // Checks the graph and loads its models. InvalidArgument for a setting out of range, a cycle, a
  // dangling queue or tensors that do not match; otherwise the loader's error, after the stage's
  // name. The pipeline keeps alive the loaders that it uses.
  static absl::StatusOr<std::unique_ptr<Pipeline>> Create(PipelineSpec spec, Loaders& loaders);

  // Stops first.
  virtual ~Pipeline() = default;

  virtual const Signature& signature() const = 0;

  // Never waits. A refused request's `done` is not called: InvalidArgument if the inputs do not fit
  // the signature, ResourceExhausted past `max_in_flight`, Unavailable after Stop. An accepted
  // one's is called exactly once: with the outputs, a stage's error, Cancelled, or at the deadline,
  // DeadlineExceeded.
  virtual absl::StatusOr<TransactionId> Submit(Request request, Done done) = 0;

  // Ends the request with Cancelled, unless it has ended. Work on it that has not begun is skipped.
  virtual void Cancel(TransactionId transaction) = 0;

  // Waits for room and then for the response, both until the deadline at most.
  virtual Response Call(Request request) = 0;

  virtual PipelineStats stats() const = 0;

  // Refuses new requests, lets the accepted ones end and unloads the models. May be repeated.
  virtual void Stop() = 0;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PIPELINE_H_
