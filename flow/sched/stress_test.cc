// Sends requests through a diamond-shaped pipeline with one-slot queues while models stall, fail
// and withhold answers, callers cancel, and the pipeline is replaced. $STRESS_REQUESTS sets the
// number of requests. The faults that a request suffers follow from the seed and the request's
// number.

#include <malloc.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <mutex>
#include <semaphore>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "flow/sched/pipeline.h"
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

enum Fault : uint64_t { kDelay, kBadInput, kBreakage, kNoAnswer, kCancel, kShortDeadline };
enum Place : uint64_t { kSplit, kLeft, kRight, kJoin };

bool Suffers(uint64_t request, Fault fault, uint64_t one_in, Place place = kSplit) {
  uint64_t bits = ((kSeed * 8 + fault) * 8 + place) * 0x9E3779B97F4A7C15 + request;
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 31)) * 0xBF58476D1CE4E5B9;
  return (bits >> 32) % one_in == 0;
}

bool IsBad(uint64_t request) { return Suffers(request, kBadInput, 100); }

// Whether the model at `place` withholds its answer until the request has ended some other way.
// Only one branch withholds answers. If both did, each could hold up the part that would start the
// join's timeout for the other's request.
bool IsWithheld(uint64_t request, Place place) {
  return (place == kSplit || place == kRight) && Suffers(request, kNoAnswer, 200, place);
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
  return Pipeline::Create(spec, loaders).value();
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
    EXPECT_GT(joins_given_up_, 0);
    std::cout << "Joins that gave up on a withheld answer: " << joins_given_up_ << '\n';
    // Under a sanitizer the C library's heap is not in use, and both are 0.
    std::cout << "Peak heap bytes in the second and the last third: " << peak_heap_[0] << ", "
              << peak_heap_[1] << '\n';
    EXPECT_LE(peak_heap_[1], peak_heap_[0] + (1 << 20));
  }

 private:
  // Request n is the number n, the branches give n and 2n, and so the answer is 3n.
  ModelFunctions Unreliable(Place place, bool breaks = false) {
    const auto check = [this, place, breaks](const Numbers& requests) {
      for (const int64_t request : requests) {
        if (IsWithheld(request, place)) AwaitEnd(request);
        if (Suffers(request, kDelay, 50, place))
          std::this_thread::sleep_for(microseconds(request % 300));
        if (breaks && Suffers(request, kBreakage, 100, place)) {
          return request % 2 == 0 ? absl::InternalError("broken") : absl::UnavailableError("away");
        }
        if (place == kRight && IsBad(request)) return absl::OutOfRangeError("bad");
      }
      return absl::OkStatus();
    };
    return Scaler(/*inputs=*/place == kJoin ? 2 : 1, /*factor=*/place == kRight ? 2 : 1, check);
  }

  void AwaitEnd(int64_t request) {
    std::unique_lock lock(withheld_mutex_);
    withheld_ended_.wait(lock, [&] { return endings_[request] > 0; });
  }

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
    // A request that is withheld before the fork reaches no join, so only a deadline can end it.
    const bool needs_deadline = Suffers(request, kShortDeadline, 50) || IsWithheld(request, kSplit);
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
    // Aborted would mean that the pipeline itself had lost a message.
    EXPECT_FALSE(absl::IsAborted(response.status())) << request;
    if (IsWithheld(request, kSplit) || IsWithheld(request, kRight)) {
      EXPECT_FALSE(response.ok()) << request;
      // The join's group either timed out or was displaced by newer groups.
      if (absl::StrContains(response.status().message(), "nothing came from queue 'from_right'"))
        ++joins_given_up_;
      const std::scoped_lock lock(withheld_mutex_);
      withheld_ended_.notify_all();
    }
    if (!response.ok()) return;
    EXPECT_EQ(NumbersOf(response->tensors.front()), Numbers{3 * request});
    EXPECT_FALSE(IsBad(request)) << request;
  }

  std::shared_ptr<Pipeline> Current() {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  // Stops the old pipeline while the other callers are still using it.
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
  std::atomic<int64_t> joins_given_up_ = 0;
  std::mutex withheld_mutex_;
  std::condition_variable withheld_ended_;
  Loaders loaders_{ToyLoader({{"split", Unreliable(kSplit)},
                              {"left", Unreliable(kLeft)},
                              {"left@odd", Unreliable(kLeft, /*breaks=*/true)},
                              {"right", Unreliable(kRight)},
                              {"join", Unreliable(kJoin)},
                              {"join@odd", Unreliable(kJoin, /*breaks=*/true)}})};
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
