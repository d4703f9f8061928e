#include "flow/serve/api/infer_exchange.h"

#include <chrono>
#include <new>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/serve/protocol/memory_estimates.h"

namespace larder::serve {
namespace {

// A body or outputs of up to this size are handled on the connection's thread, which saves two
// switches of threads. Only one such step runs on each of those few threads, so it needs no claim.
constexpr int64_t kSmallBytes = 64 << 10;
// A client cancels its call at its deadline, which the server reaches a moment later. The scheduler
// then ends the request itself, and it is counted as expired.
constexpr std::chrono::milliseconds kClockSlack{20};

// Inputs of up to this size are let in however full the budget is. The limit on calls bounds them.
constexpr int64_t kTinyBytes = 16 << 10;

absl::Status CheckCanFit(std::string_view step, int64_t bytes, const MemoryBudget& memory) {
  if (bytes <= memory.largest_claim()) return absl::OkStatus();
  return absl::InvalidArgumentError(NeverFits(step, bytes, memory));
}

// A model may read the inputs after their request has ended, so the inputs themselves hold the
// claim.
void TieToInputs(MemoryClaim claim, std::vector<NamedTensor>& inputs) {
  const auto owner = std::make_shared<std::pair<MemoryClaim, std::vector<Tensor>>>();
  owner->first = std::move(claim);
  owner->second.reserve(inputs.size());
  for (NamedTensor& input : inputs) {
    const Tensor& owned = owner->second.emplace_back(std::move(input.tensor));
    input.tensor = Tensor::Borrow(owned.type(), owned.shape(), owned.data(), owner);
  }
}

}  // namespace

InferExchange::InferExchange(const ServerState& server_state, CallResources& resources,
                             std::string_view transport, Client client, Clock::time_point deadline,
                             ModelRef model)
    : client_(std::move(client)),
      server_state_(server_state),
      resources_(resources),
      deadline_(deadline),
      model_(std::move(model)),
      outputs_memory_(resources.work_memory()),
      call_(server_state, transport) {}

void InferExchange::Begin(Payload body) {
  on_leaving_.emplace(client_.has_left, [this] {
    if (Clock::now() + kClockSlack < deadline_) call_.Cancel();
  });
  if (!body.is_compressed && std::ssize(body.bytes) <= kSmallBytes) return Submit(std::move(body));
  PostTo(resources_.decoders(),
         [this, body = std::move(body)]() mutable { Submit(std::move(body)); });
}

void InferExchange::PostTo(Workers& workers, absl::AnyInvocable<void()> step) {
  workers.Post([self = shared_from_this(), step = std::move(step)]() mutable {
    try {
      step();
    } catch (const std::bad_alloc&) {
      Connection* const connection = self->client_.connection.get();
      connection->Post([connection] { connection->Close(); });
    }
  });
}

absl::Status InferExchange::CheckAwaited() const {
  if (Clock::now() > deadline_) return absl::DeadlineExceededError("the deadline has passed");
  if (client_.has_left.stop_requested()) return absl::CancelledError("the request was cancelled");
  return absl::OkStatus();
}

void InferExchange::Submit(Payload body) {
  absl::StatusOr<InferRequest> request = DecodeWithinBudget(std::move(body));
  call_.Start(model_.name, model_.version, std::move(request), deadline_,
              [self = shared_from_this()] { self->OnReady(); });
}

absl::StatusOr<InferRequest> InferExchange::DecodeWithinBudget(Payload body) try {
  LARDER_RETURN_IF_ERROR(body.Decompress(resources_.max_body_bytes()));
  MemoryClaim decoding;
  if (std::ssize(body.bytes) > kSmallBytes) {
    MemoryBudget& memory = resources_.work_memory();
    const int64_t bytes = BytesToDecode(body.bytes);
    LARDER_RETURN_IF_ERROR(CheckCanFit("decoding the request", bytes, memory));
    LARDER_ASSIGN_OR_RETURN(decoding, memory.Await(bytes, [&] { return CheckAwaited(); }));
  }
  LARDER_ASSIGN_OR_RETURN(InferRequest request, Decode(body.bytes, model_));
  std::string().swap(body.bytes);
  const int64_t bytes = HeldBytes(request);
  LARDER_RETURN_IF_ERROR(CheckCanFit("holding the inputs", bytes, resources_.request_memory()));
  if (bytes <= kTinyBytes) body.memory.ForceResize(bytes);
  if (!body.memory.TryResize(bytes)) return NoRoom();
  TieToInputs(std::move(body.memory), request.inputs);
  return request;
} catch (const std::bad_alloc&) {
  return NoRoom();
}

// Encoding on the scheduler's thread would hold up the next batch.
void InferExchange::OnReady() {
  const std::optional<int64_t> bytes = call_.OutputBytes();
  // The run's claim has ended. This one keeps further runs back while outputs pile up.
  outputs_memory_.ForceResize(bytes.value_or(0));
  const auto finish_on = [self = shared_from_this()](Workers& workers,
                                                     absl::StatusOr<MemoryClaim> memory) {
    self->PostTo(workers,
                 [self, memory = std::move(memory)]() mutable { self->Finish(std::move(memory)); });
  };
  if (!bytes.has_value()) return finish_on(resources_.clerks(), MemoryClaim());
  // A small reply stays in the work memory, in place of its outputs.
  if (*bytes <= kSmallBytes) {
    return client_.connection->Post(
        [self = shared_from_this()] { self->Finish(std::move(self->outputs_memory_)); });
  }
  MemoryBudget& memory = resources_.reply_memory();
  const int64_t needed = BytesToEncode(call_.Outputs().value_or(std::vector<NamedTensor>()));
  if (absl::Status fits = CheckCanFit("the reply", needed, memory); !fits.ok())
    return finish_on(resources_.clerks(), std::move(fits));
  // Clients free this memory by reading, or lose their connections, so the wait needs no limit. It
  // begins here so that a stream's replies get their memory in order.
  memory.Enqueue(needed, [finish_on, &encoders = resources_.encoders()](MemoryClaim claim) {
    finish_on(encoders, std::move(claim));
  });
}

void InferExchange::Finish(absl::StatusOr<MemoryClaim> memory) {
  absl::StatusOr<Payload> reply;
  const absl::Status status = call_.Finish([&](const InferResponse& response) {
    reply = memory.ok() ? EncodeInto(*std::move(memory), response) : memory.status();
    return reply.status();
  });
  outputs_memory_ = {};
  status.ok() ? Reply(std::move(reply)) : Reply(status);
}

absl::StatusOr<Payload> InferExchange::EncodeInto(MemoryClaim memory,
                                                  const InferResponse& response) try {
  if (client_.has_left.stop_requested()) return CheckAwaited();
  Payload reply = {.memory = std::move(memory)};
  LARDER_ASSIGN_OR_RETURN(reply.bytes, Encode(response));
  reply.memory.ForceResize(std::ssize(reply.bytes));
  return reply;
} catch (const std::bad_alloc&) {
  return NoRoom();
}

}  // namespace larder::serve
