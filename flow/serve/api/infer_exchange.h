// Takes an inference request from its body to its reply without blocking its connection's thread,
// and claims the memory for each step. A subclass supplies the transport's encoding.

#ifndef LARDER_FLOW_SERVE_API_INFER_EXCHANGE_H_
#define LARDER_FLOW_SERVE_API_INFER_EXCHANGE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/memory/memory_budget.h"
#include "flow/serve/api/call_resources.h"
#include "flow/serve/infer_call.h"
#include "flow/serve/net/connection.h"
#include "flow/serve/net/payload.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// Create it with std::make_shared. It keeps itself alive until it has replied. Its steps run on
// several threads, but one at a time.
class InferExchange : public std::enable_shared_from_this<InferExchange> {
 public:
  virtual ~InferExchange() = default;

  // Call this once, on the connection's thread.
  void Begin(Payload body);

 protected:
  // The references must outlive the exchange. `transport` is as for InferCall. `model` is empty if
  // only the body names it.
  InferExchange(const ServerState& server_state, CallResources& resources,
                std::string_view transport, Client client, Clock::time_point deadline,
                ModelRef model);

  const ServerState& server_state() const { return server_state_; }

  // The most memory that Decode can take, with its result.
  virtual int64_t BytesToDecode(std::string_view body) const = 0;
  // Sets `model` as soon as it is known, even if the request is then refused.
  virtual absl::StatusOr<InferRequest> Decode(std::string_view body, ModelRef& model) = 0;
  // The most memory that Encode can take, with its result.
  virtual int64_t BytesToEncode(absl::Span<const NamedTensor> outputs) const = 0;
  virtual absl::StatusOr<std::string> Encode(InferResponse response) = 0;
  // Called once. The errors are those of InferCall::Finish.
  virtual void Reply(absl::StatusOr<Payload> reply) = 0;

 private:
  // Keeps the exchange alive for the step.
  void PostTo(Workers& workers, absl::AnyInvocable<void()> step);
  // Fails once there is no point in waiting for memory.
  absl::Status CheckAwaited() const;
  void Submit(Payload body);
  absl::StatusOr<InferRequest> DecodeWithinBudget(Payload body);
  void OnReady();
  // `memory` is for the reply, or is the reason why there can be none.
  void Finish(absl::StatusOr<MemoryClaim> memory);
  absl::StatusOr<Payload> EncodeInto(MemoryClaim memory, const InferResponse& response);

  const Client client_;
  const ServerState& server_state_;
  CallResources& resources_;
  const Clock::time_point deadline_;
  ModelRef model_;
  MemoryClaim outputs_memory_;
  InferCall call_;
  std::optional<std::stop_callback<std::function<void()>>> on_leaving_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_API_INFER_EXCHANGE_H_
