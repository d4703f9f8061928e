// The memory and the threads that a server's calls share.

#ifndef LARDER_FLOW_SERVE_API_CALL_RESOURCES_H_
#define LARDER_FLOW_SERVE_API_CALL_RESOURCES_H_

#include <cstdint>
#include <stop_token>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/memory/memory_budget.h"
#include "flow/serve/net/payload.h"
#include "flow/serve/net/workers.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// A call passes through three budgets, and holds memory in one while it waits for the next. None
// waits for an earlier one, so the calls cannot all wait for each other. Thread-safe. Destroy it
// only when all calls have ended.
class CallResources {
 public:
  // `message_bytes` are halved between requests and replies. `work_memory` is that of the models'
  // runtime, and must outlive this object.
  CallResources(int64_t message_bytes, MemoryBudget& work_memory, int64_t max_body_bytes);

  // For bodies, and then for the tensors that they are decoded to.
  MemoryBudget& request_memory() { return request_memory_; }
  // For decoding, for running the model, and for outputs that wait to be encoded.
  MemoryBudget& work_memory() { return work_memory_; }
  // For large replies, until they have been sent.
  MemoryBudget& reply_memory() { return reply_memory_; }
  int64_t max_body_bytes() const { return max_body_bytes_; }

  // For large requests. They may wait long for work memory.
  Workers& decoders() { return decoders_; }
  // For large replies, which have their memory already.
  Workers& encoders() { return encoders_; }
  // For errors and for calls other than inference, which should wait for neither of those.
  Workers& clerks() { return clerks_; }

  // Runs a call other than inference: a load or unload on a thread of its own, and the rest on a
  // clerk. `answer` gets the plain body, or the reason for refusing the call.
  void Answer(Payload body, Access access,
              absl::AnyInvocable<void(absl::StatusOr<Payload>)> answer);

 private:
  void ReturnIdleMemoryUntil(const std::stop_token& stop);

  MemoryBudget request_memory_;
  MemoryBudget& work_memory_;
  MemoryBudget reply_memory_;
  const int64_t max_body_bytes_;
  Workers decoders_;
  Workers encoders_;
  Workers clerks_;
  std::jthread trimmer_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_API_CALL_RESOURCES_H_
