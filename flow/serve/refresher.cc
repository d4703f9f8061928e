#include "flow/serve/refresher.h"

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"

namespace larder::serve {
namespace {

constexpr std::chrono::minutes kLongestReloadPause{5};
// Bounds the log and the memory if a store words each of its errors differently.
constexpr size_t kMaxReportedCauses = 16;

bool IsOver(const std::future<void>& poll, std::chrono::steady_clock::time_point deadline) {
  return !poll.valid() || poll.wait_until(deadline) == std::future_status::ready;
}

std::string Describe(const ModelLabel& label) {
  return absl::StrCat("model ", Quoted(label.name), label.version.empty() ? "" : " version ",
                      label.version);
}

}  // namespace

Refresher::Refresher(Repository& repository, Metrics& metrics, std::chrono::milliseconds interval,
                     Log log)
    : repository_(repository),
      metrics_(metrics),
      interval_(interval),
      log_(std::move(log)),
      ticker_([this](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any stopped;
        std::unique_lock lock(mutex);
        while (!stop.stop_requested()) {
          StartPolls();
          stopped.wait_for(lock, stop, interval_, [] { return false; });
        }
      }) {}

bool Refresher::Stop(Clock::time_point deadline) {
  ticker_ = {};
  return std::ranges::all_of(
      poll_states_, [&](const auto& state) { return IsOver(state.second.poll, deadline); });
}

void Refresher::StartPolls() {
  for (const ModelHandle& model : repository_.InService()) {
    if (!model->reads_store) continue;
    const ModelLabel label = model->Label();
    PollState& state = poll_states_[label];
    if (!IsOver(state.poll, Clock::now())) continue;
    try {
      state.poll = std::async(std::launch::async, [this, label, &state] { Poll(label, state); });
    } catch (const std::system_error&) {
      Record(label, absl::ResourceExhaustedError("the server cannot start another thread"), state);
    }
  }
}

void Refresher::Poll(const ModelLabel& label, PollState& state) const {
  ModelHandle model = repository_.Find(label.name, label.version).value_or(nullptr);
  if (model == nullptr) return;
  const std::string before = model->DescribeVersion();
  absl::Status outcome = model->service->Refresh().status();
  repository_.CheckDevicesAfter(outcome);
  if (outcome.ok()) state.reload_pause = {};
  model->has_rows = outcome.ok() || model->service->CheckGenerations().ok();
  if (absl::IsFailedPrecondition(outcome) && Clock::now() >= state.next_reload) {
    const std::string version = model->metadata.version;
    model.reset();  // Reload waits until all handles to the old version are gone.
    outcome = repository_.Reload(label.name, version);
    state.reload_pause = std::min<Clock::duration>(
        std::max<Clock::duration>(2 * state.reload_pause, interval_), kLongestReloadPause);
    state.next_reload = Clock::now() + state.reload_pause;
  }
  Record(label, outcome, state);
  if (model == nullptr) model = repository_.Find(label.name, label.version).value_or(nullptr);
  const std::string after = model == nullptr ? before : model->DescribeVersion();
  if (after != before)
    log_(absl::StrCat("model ", Quoted(label.name), " ", after, " is in service"));
}

void Refresher::Record(const ModelLabel& label, const absl::Status& outcome,
                       PollState& state) const {
  metrics_.CountRefresh(label, outcome.ok());
  if (outcome.ok()) {
    if (!std::exchange(state.reported, {}).empty())
      log_(absl::StrCat(Describe(label), " follows its store again"));
  } else if (state.reported.size() < kMaxReportedCauses &&
             state.reported.emplace(outcome.message()).second) {
    log_(absl::StrCat(Describe(label), " cannot follow its store: ", outcome.message()));
  }
}

}  // namespace larder::serve
