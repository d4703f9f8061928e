#include "flow/serve/api/infer_exchange.h"

#include <chrono>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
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
// A reply holds its outputs while it waits for memory, so replies alone could fill the budget.
// Giving up frees those outputs.
constexpr std::chrono::seconds kReplyWait{5};

absl::Status NeverFits(std::string_view step, int64_t bytes, const MemoryBudget& memory) {
  return absl::InvalidArgumentError(
      absl::StrCat(step, " needs ", FormatByteSize(bytes),
                   " of memory and can never fit, since --work_memory leaves it ",
                   FormatByteSize(memory.largest_claim()), "; binary tensors need less than JSON"));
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
  resources_.decoders().Post([self = shared_from_this(), body = std::move(body)]() mutable {
    self->Submit(std::move(body));
  });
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
    if (bytes > memory.largest_claim()) return NeverFits("decoding the request", bytes, memory);
    LARDER_ASSIGN_OR_RETURN(decoding, memory.Await(bytes, [&] {
      return client_.has_left.stop_requested() ? absl::CancelledError("the request was cancelled")
                                               : absl::OkStatus();
    }));
  }
  LARDER_ASSIGN_OR_RETURN(InferRequest request, Decode(body.bytes, model_));
  std::string().swap(body.bytes);
  const int64_t bytes = HeldBytes(request);
  if (bytes > resources_.request_memory().largest_claim())
    return NeverFits("holding the inputs", bytes, resources_.request_memory());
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
  auto finish = [self = shared_from_this()] { self->Finish(); };
  bytes.has_value() && *bytes <= kSmallBytes ? client_.connection->Post(std::move(finish))
                                             : resources_.encoders().Post(std::move(finish));
}

void InferExchange::Finish() {
  absl::StatusOr<Payload> reply;
  const absl::Status status = call_.Finish([&](const InferResponse& response) {
    reply = EncodeWithinBudget(response);
    return reply.status();
  });
  outputs_memory_ = {};
  status.ok() ? Reply(std::move(reply)) : Reply(status);
}

absl::StatusOr<Payload> InferExchange::EncodeWithinBudget(const InferResponse& response) try {
  MemoryBudget& memory = resources_.work_memory();
  Payload reply = {.memory = MemoryClaim(memory)};
  if (outputs_memory_.bytes() > kSmallBytes) {
    const int64_t bytes = BytesToEncode(response);
    if (const int64_t total = bytes + outputs_memory_.bytes(); total > memory.largest_claim())
      return NeverFits("encoding the reply", total, memory);
    const Clock::time_point give_up = Clock::now() + kReplyWait;
    LARDER_ASSIGN_OR_RETURN(reply.memory, memory.Await(bytes, [&] {
      return Clock::now() > give_up ? NoRoom() : absl::OkStatus();
    }));
  }
  LARDER_ASSIGN_OR_RETURN(reply.bytes, Encode(response));
  reply.memory.ForceResize(std::ssize(reply.bytes));
  return reply;
} catch (const std::bad_alloc&) {
  return NoRoom();
}

}  // namespace larder::serve
