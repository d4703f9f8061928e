// Everything that can go wrong, at once, in a diamond with one-slot queues. $STRESS_REQUESTS says
// how many requests. Each one's misfortunes follow from the seed and its number.

#include <malloc.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <mutex>
#include <semaphore>
#include <thread>
#include <vector>

#include "flow/sched/pipeline.h"
#include "flow/sched/pipeline_faults.h"
#include "flow/sched/testing/toys.h"
#include "gtest/gtest.h"

namespace larder::sched {
namespace {

using ::absl::StatusCode;
using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr uint64_t kSeed = 1;
constexpr int kCallers = 4;
constexpr int kWindow = 8;  // Of each caller's requests, how many may be in flight.
constexpr int kRequestsPerReload = 250;

enum Misfortune : uint64_t { kDelay, kBadInput, kBreakage, kLoss, kCancel, kHaste };

bool Suffers(uint64_t request, Misfortune misfortune, uint64_t one_in, uint64_t place = 0) {
  uint64_t bits = ((kSeed * 8 + misfortune) * 8 + place) * 0x9E3779B97F4A7C15 + request;
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 31)) * 0xBF58476D1CE4E5B9;
  return (bits >> 32) % one_in == 0;
}

bool IsBad(uint64_t request) { return Suffers(request, kBadInput, 100); }
bool IsLost(uint64_t request, int branch) { return Suffers(request, kLoss, 200, branch); }

// Request n is the number n, the branches give n and 2n, and so the answer is 3n.
ModelFunctions Unreliable(int inputs, int64_t factor, int place, bool breaks = false) {
  return Scaler(inputs, factor, [=](const Numbers& requests) {
    for (const int64_t request : requests) {
      if (Suffers(request, kDelay, 50, place))
        std::this_thread::sleep_for(microseconds(request % 300));
      if (breaks && Suffers(request, kBreakage, 100, place)) {
        return request % 2 == 0 ? absl::InternalError("broken") : absl::UnavailableError("away");
      }
      if (factor == 2 && IsBad(request)) return absl::OutOfRangeError("bad");
    }
    return absl::OkStatus();
  });
}

std::shared_ptr<Pipeline> Diamond(Loaders& loaders, int64_t generation) {
  PipelineSpec spec = Fork();
  spec.stages.push_back({.name = "split",
                         .model = "split",
                         .inputs = {{"in"}},
                         .outputs = {{"to_left"}, {"to_right"}}});
  spec.request = {{"in"}};
  spec.queue_capacity = 1;
  spec.max_in_flight = kCallers * kWindow - 4;
  for (StageSpec& stage : spec.stages) {
    stage.devices = {"odd", "good"};
    stage.settings = {
        .alignment = {.max_groups = 12, .timeout = milliseconds(20), .drop = generation % 2 == 0},
        .batching = {.max_rows = 4, .max_delay = microseconds(generation % 3 * 20)},
        .scheduling = generation % 5 == 4 ? Scheduling::kRoundRobin : Scheduling::kDynamic,
        .rest = milliseconds(1)};
  }
  return CreatePipelineWithFaults(spec, loaders,
                                  [](std::string_view queue, const Message& message) {
                                    return (queue == "to_left" && IsLost(message.label, 0)) ||
                                           (queue == "from_right" && IsLost(message.label, 1));
                                  })
      .value();
}

class Stress {
 public:
  explicit Stress(int64_t requests) : endings_(requests) {}

  void Run() {
    std::vector<std::jthread> callers;
    for (int i = 0; i < kCallers; ++i) callers.emplace_back([&] { Call(); });
  }

  void Check() const {
    int64_t not_once = 0;
    for (const std::atomic<uint8_t>& endings : endings_) not_once += endings == 1 ? 0 : 1;
    EXPECT_EQ(not_once, 0);
    for (const StatusCode code :
         {StatusCode::kOk, StatusCode::kOutOfRange, StatusCode::kInternal, StatusCode::kUnavailable,
          StatusCode::kCancelled, StatusCode::kDeadlineExceeded}) {
      EXPECT_GT(codes_[static_cast<int>(code)], 0) << code;
      std::cout << code << ": " << codes_[static_cast<int>(code)] << '\n';
    }
    // Under a sanitizer the C library's heap is not in use, and both are 0.
    std::cout << "Peak heap bytes in the second and the last third: " << peak_heap_[0] << ", "
              << peak_heap_[1] << '\n';
    EXPECT_LE(peak_heap_[1], peak_heap_[0] + (1 << 20));
  }

 private:
  void Call() {
    const auto window = std::make_shared<std::counting_semaphore<>>(kWindow);
    for (int64_t request = next_++; request < std::ssize(endings_); request = next_++) {
      if (request % kRequestsPerReload == 0) {
        // After the first third one pipeline stays, so that what it leaks adds up and no Stop ends
        // a stuck request.
        const size_t third = 3 * request / endings_.size();
        third == 0 ? Reload(request / kRequestsPerReload) : NoteHeap(peak_heap_[third - 1]);
      }
      window->acquire();
      while (!Submit(request, window)) std::this_thread::yield();
    }
    for (int i = 0; i < kWindow; ++i) window->acquire();
  }

  bool Submit(int64_t request, const std::shared_ptr<std::counting_semaphore<>>& window) {
    const std::shared_ptr<Pipeline> pipeline = Current();
    if (pipeline == nullptr) return false;
    // If both its parts are lost, no aligner knows of a request, and only a deadline can end it.
    const bool needs_deadline =
        Suffers(request, kHaste, 50) || (IsLost(request, 0) && IsLost(request, 1));
    const absl::StatusOr<TransactionId> accepted = pipeline->Submit(
        {.inputs = {TensorOf({request})},
         .deadline = needs_deadline ? Clock::now() + microseconds(request % 500) : kNoDeadline,
         .label = static_cast<uint64_t>(request)},
        [this, request, window](const Response& response) {
          End(request, response);
          window->release();
        });
    if (accepted.ok() && Suffers(request, kCancel, 50)) pipeline->Cancel(*accepted);
    return accepted.ok();
  }

  void End(int64_t request, const Response& response) {
    ++endings_[request];
    ++codes_[response.status().raw_code()];
    EXPECT_TRUE(!absl::IsOutOfRange(response.status()) || IsBad(request)) << request;
    EXPECT_TRUE(!absl::IsCancelled(response.status()) || Suffers(request, kCancel, 50)) << request;
    EXPECT_TRUE(!absl::IsAborted(response.status()) || IsLost(request, 0) || IsLost(request, 1))
        << request;
    if (!response.ok()) return;
    EXPECT_EQ(NumbersOf(response->tensors.front()), Numbers{3 * request});
    EXPECT_FALSE(IsBad(request) || IsLost(request, 0) || IsLost(request, 1)) << request;
  }

  std::shared_ptr<Pipeline> Current() {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  // The old pipeline stops under the other callers' feet.
  void Reload(int64_t generation) {
    std::shared_ptr<Pipeline> pipeline = Diamond(loaders_, generation);
    std::unique_lock lock(mutex_);
    current_.swap(pipeline);
    lock.unlock();
    if (pipeline != nullptr) pipeline->Stop();
  }

  void NoteHeap(size_t& peak) {
    const std::scoped_lock lock(mutex_);
    peak = std::max(peak, static_cast<size_t>(mallinfo().uordblks));
  }

  std::vector<std::atomic<uint8_t>> endings_;
  std::atomic<int64_t> codes_[17] = {};
  std::atomic<int64_t> next_ = 0;
  Loaders loaders_{ToyLoader({{"split", Unreliable(1, 1, 0)},
                              {"left", Unreliable(1, 1, 1)},
                              {"left@odd", Unreliable(1, 1, 1, /*breaks=*/true)},
                              {"right", Unreliable(1, 2, 2)},
                              {"join", Unreliable(2, 1, 3)},
                              {"join@odd", Unreliable(2, 1, 3, /*breaks=*/true)}})};
  std::mutex mutex_;
  std::shared_ptr<Pipeline> current_;
  size_t peak_heap_[2] = {};
};

TEST(StressTest, EveryRequestEndsOnce) {
  const char* const requests = std::getenv("STRESS_REQUESTS");
  Stress stress(requests == nullptr ? 5000 : std::atoll(requests));
  stress.Run();
  stress.Check();
}

}  // namespace
}  // namespace larder::sched
