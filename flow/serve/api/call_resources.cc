#include "flow/serve/api/call_resources.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <new>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "base/system.h"

namespace larder::serve {
namespace {

// Calls other than inference have a few names and parameters, and their parsing is not budgeted.
constexpr int64_t kMaxSmallCallBytes = 1 << 20;

int WorkerCount() { return std::clamp(UsableCores() / 2, 2, 16); }

absl::StatusOr<Payload> PlainSmallBody(Payload body) {
  LARDER_RETURN_IF_ERROR(body.Decompress(kMaxSmallCallBytes));
  // A call on a thread of its own may outlast the budget by a moment.
  body.memory = {};
  if (std::ssize(body.bytes) <= kMaxSmallCallBytes) return body;
  return absl::InvalidArgumentError("only an inference request may be over 1 MiB");
}

}  // namespace

CallResources::CallResources(int64_t message_bytes, MemoryBudget& work_memory,
                             int64_t max_body_bytes)
    : request_memory_(message_bytes / 2),
      work_memory_(work_memory),
      reply_memory_(message_bytes / 2),
      max_body_bytes_(max_body_bytes),
      decoders_(WorkerCount()),
      encoders_(WorkerCount()),
      clerks_(/*threads=*/2),
      trimmer_([this](const std::stop_token& stop) { ReturnIdleMemoryUntil(stop); }) {}

void CallResources::Answer(Payload body, Access access,
                           absl::AnyInvocable<void(absl::StatusOr<Payload>)> answer) {
  const auto shared = std::make_shared<decltype(answer)>(std::move(answer));
  auto task = [shared, body = std::move(body)]() mutable {
    try {
      (*shared)(PlainSmallBody(std::move(body)));
    } catch (const std::bad_alloc&) {
      (*shared)(NoRoom());
    }
  };
  if (access != Access::kControl) return clerks_.Post(std::move(task));
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error&) {
    (*shared)(absl::ResourceExhaustedError("the server cannot start another thread"));
  }
}

// Scratch space is kept from run to run, and malloc keeps what has been freed. After a burst, both
// would hold on to far more than the later traffic needs.
void CallResources::ReturnIdleMemoryUntil(const std::stop_token& stop) {
  constexpr std::chrono::seconds kInterval{3};
  constexpr int64_t kLeastWorthReturning = 32 << 20;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stopped.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    work_memory_.ReleaseIdle(kLeastWorthReturning);
    malloc_trim(0);
  }
}

}  // namespace larder::serve
