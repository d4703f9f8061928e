// The request that a caller gives to a pipeline, the response that comes back, and the callback
// that delivers the response. Requests and responses are values, safe to read from several threads.

#ifndef LARDER_FLOW_SCHED_REQUEST_H_
#define LARDER_FLOW_SCHED_REQUEST_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/sched/message.h"

namespace larder::sched {

struct Request {
  // In the signature's order. The tensors are not copied, and a model may still read them after the
  // request has been cancelled or has expired, so they must own their memory and must not change.
  std::vector<Tensor> inputs;
  Deadline deadline = kNoDeadline;
  uint64_t label = 0;
};

struct Outputs {
  // In the signature's order. They may share memory with other requests' outputs.
  std::vector<Tensor> tensors;
  // The notes of the runs that produced the tensors, without duplicates.
  std::vector<Note> notes;
};

using Response = absl::StatusOr<Outputs>;

// Receives a request's response. The callback runs on any thread that is working for the pipeline,
// even inside Submit or Cancel, and delays other requests while it runs. It may submit and cancel
// requests. It must not wait for the pipeline, stop the pipeline or destroy it.
using Done = std::function<void(Response)>;

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_REQUEST_H_
