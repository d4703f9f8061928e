// The scheduler's entry point. A Pipeline loads a graph of models, its stages, and runs requests
// through them, with batching, replicas, deadlines and cancellation. docs/reference/scheduler.md
// describes how it works.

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

// Owns its queues, threads and loaded models. Thread-safe. The class is abstract only to keep the
// implementation out of this header.
class Pipeline {
 public:
  // Checks the graph and loads its models. InvalidArgument for a setting out of range, a cycle, a
  // dangling queue or tensors that do not match. A loader's error is returned with the stage's name
  // before it. The pipeline keeps the loaders that it uses alive, so `loaders` need not outlive it.
  static absl::StatusOr<std::unique_ptr<Pipeline>> Create(PipelineSpec spec, Loaders& loaders);

  // Calls Stop.
  virtual ~Pipeline() = default;

  virtual const Signature& signature() const = 0;

  // Never blocks. If the request is refused, `done` is not called, and the error is InvalidArgument
  // if the inputs do not fit the signature, ResourceExhausted past `max_in_flight`, or Unavailable
  // after Stop. If the request is accepted, `done` is called exactly once: with the outputs, a
  // stage's error, Cancelled, or DeadlineExceeded at the deadline.
  virtual absl::StatusOr<TransactionId> Submit(Request request, Done done) = 0;

  // Ends the request with Cancelled, unless it has already ended. Work on the request that has not
  // begun is skipped.
  virtual void Cancel(TransactionId transaction) = 0;

  // The blocking form of Submit. Waits until fewer than `max_in_flight` requests are in flight, and
  // then for the response. The request's deadline limits both waits.
  virtual Response Call(Request request) = 0;

  virtual PipelineStats stats() const = 0;

  // Refuses new requests, waits for the accepted requests to end and unloads the models. May be
  // called more than once.
  virtual void Stop() = 0;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PIPELINE_H_
