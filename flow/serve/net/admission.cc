#include "flow/serve/net/admission.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "base/status.h"

namespace larder::serve {
namespace {

// A digit and its comma may become eight bytes. Claiming for that now is better than finding no
// room once the body has been read and decoded.
constexpr int kDecodedGrowth = 4;

absl::StatusOr<Payload> EmptyPayload(MemoryClaim claim, int64_t bytes) {
  Payload payload = {.memory = std::move(claim)};
  LARDER_RETURN_IF_ERROR(payload.Reserve(bytes));
  return payload;
}

}  // namespace

absl::Status RequestLimits::CheckSize(uint64_t bytes) const {
  if (std::cmp_greater(bytes, max_body_bytes)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the request is over the limit of ", FormatByteSize(max_body_bytes)));
  }
  if (std::cmp_less_equal(bytes, memory->largest_claim())) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      NeverFits("the request", static_cast<int64_t>(bytes), *memory));
}

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

void Admission::Begin(int64_t bytes, Done done) {
  MemoryBudget& memory = *limits_.memory;
  const int64_t wanted = std::max(
      bytes, std::min({kDecodedGrowth * bytes, limits_.max_body_bytes, memory.largest_claim()}));
  if (MemoryClaim claim(memory); claim.TryResize(wanted))
    return done(EmptyPayload(std::move(claim), bytes));
  if (memory.waiting() >= limits_.max_waiting) return done(NoRoom());
  done_ = std::make_shared<Done>(std::move(done));
  deadline_ = Clock::now() + limits_.wait;
  const auto use = [this, bytes, wait = std::weak_ptr(done_)](MemoryClaim claim) {
    if (!wait.expired()) TakeDone()(EmptyPayload(std::move(claim), bytes));
  };
  ticket_ =
      memory.Enqueue(wanted, [use, connection = connection_.shared_from_this()](MemoryClaim claim) {
        connection->Post([use, claim = std::move(claim)]() mutable { use(std::move(claim)); });
      });
}

void Admission::OnTick(Clock::time_point now) {
  if (!is_waiting()) return;
  if (now > deadline_) return Refuse(NoRoom());
  limits_.memory->Reconsider(ticket_);
}

void Admission::Refuse(absl::Status cause) {
  if (is_waiting()) TakeDone()(std::move(cause));
}

void Admission::Cancel() {
  if (is_waiting()) TakeDone();
}

Admission::Done Admission::TakeDone() {
  limits_.memory->Withdraw(ticket_);
  return std::move(*std::exchange(done_, nullptr));
}

}  // namespace larder::serve
