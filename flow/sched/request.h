// What a caller gives a pipeline, and how it hears back.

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
  // In the signature's order. They are not copied, and a model may still read them after the
  // request has been cancelled or has expired, so they must own their memory and not change.
  std::vector<Tensor> inputs;
  Deadline deadline = kNoDeadline;
  uint64_t label = 0;
};

struct Outputs {
  // In the signature's order. They may share memory with other requests' outputs.
  std::vector<Tensor> tensors;
  // Of the runs that made the tensors, each once.
  std::vector<Note> notes;
};

using Response = absl::StatusOr<Outputs>;

// Runs on any thread that is working for the pipeline, even inside Submit or Cancel, and holds up
// other requests meanwhile. It may submit and cancel. It must not wait for the pipeline, stop it or
// destroy it.
using Done = std::function<void(Response)>;

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_REQUEST_H_
