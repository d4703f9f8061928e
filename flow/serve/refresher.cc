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
// For a store whose every complaint is worded differently.
constexpr size_t kMaxReportedCauses = 16;

bool IsOver(const std::future<void>& poll, std::chrono::steady_clock::time_point deadline) {
  return !poll.valid() || poll.wait_until(deadline) == std::future_status::ready;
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
      watches_, [&](const auto& watch) { return IsOver(watch.second.poll, deadline); });
}

void Refresher::StartPolls() {
  for (const Lease& model : repository_.InService()) {
    if (!model->reads_store) continue;
    const std::string& name = model->metadata.name;
    Watch& watch = watches_[name];
    if (!IsOver(watch.poll, Clock::now())) continue;
    try {
      watch.poll = std::async(std::launch::async, [this, name, &watch] { Poll(name, watch); });
    } catch (const std::system_error&) {
      Record(name, absl::ResourceExhaustedError("the server cannot start another thread"), watch);
    }
  }
}

void Refresher::Poll(const std::string& name, Watch& watch) const {
  Lease model = repository_.Find(name).value_or(nullptr);
  if (model == nullptr) return;
  const std::string before = model->DescribeVersion();
  absl::Status outcome = model->service->Refresh().status();
  if (outcome.ok()) watch.reload_pause = {};
  if (outcome.ok() || absl::IsNotFound(outcome)) *model->has_rows = outcome.ok();
  if (absl::IsFailedPrecondition(outcome) && Clock::now() >= watch.next_reload) {
    const std::string version = model->metadata.version;
    model.reset();  // Its successor would wait for it.
    outcome = repository_.Reload(name, version);
    watch.reload_pause = std::min<Clock::duration>(
        std::max<Clock::duration>(2 * watch.reload_pause, interval_), kLongestReloadPause);
    watch.next_reload = Clock::now() + watch.reload_pause;
  }
  Record(name, outcome, watch);
  if (model == nullptr) model = repository_.Find(name).value_or(nullptr);
  const std::string after = model == nullptr ? before : model->DescribeVersion();
  if (after != before) log_(absl::StrCat("model ", Quoted(name), " ", after, " is in service"));
}

void Refresher::Record(const std::string& name, const absl::Status& outcome, Watch& watch) const {
  metrics_.CountRefresh(name, outcome.ok());
  if (outcome.ok()) {
    if (!std::exchange(watch.reported, {}).empty())
      log_(absl::StrCat("model ", Quoted(name), " follows its store again"));
  } else if (watch.reported.size() < kMaxReportedCauses &&
             watch.reported.emplace(outcome.message()).second) {
    log_(absl::StrCat("model ", Quoted(name), " cannot follow its store: ", outcome.message()));
  }
}

}  // namespace larder::serve
