// The background polling that moves a server's models to new generations of their stored tables.

#ifndef LARDER_FLOW_SERVE_REFRESHER_H_
#define LARDER_FLOW_SERVE_REFRESHER_H_

#include <chrono>
#include <functional>
#include <future>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/status.h"
#include "flow/serve/metrics.h"
#include "flow/serve/repository/repository.h"

namespace larder::serve {

// Once in each interval, refreshes every version in service that reads a store. Each is
// refreshed on its own thread, so that an unresponsive store delays only its own models. A model
// that cannot switch to a generation in place is reloaded. A failed refresh is logged, counted in
// the metrics and retried at the next interval. Not thread-safe.
class Refresher {
 public:
  // Called on any thread, with a line for each change of generation and one line for each distinct
  // cause of failure.
  using Log = std::function<void(std::string_view)>;

  // `repository` and `metrics` must outlive the refresher.
  Refresher(Repository& repository, Metrics& metrics, std::chrono::milliseconds interval, Log log);

  // Starts no more refreshes. Returns false if some refreshes are still running at `deadline`; the
  // destructor waits for them.
  bool Stop(std::chrono::steady_clock::time_point deadline);

 private:
  using Clock = std::chrono::steady_clock;

  // The polling state of one model. While a poll is running, only the poll's thread may touch the
  // fields other than `poll`.
  struct PollState {
    std::set<std::string> reported;  // The errors logged since the last success.
    // A reload is expensive, so the pause between reloads doubles until a refresh succeeds.
    Clock::duration reload_pause{};
    Clock::time_point next_reload;
    std::future<void> poll;
  };

  void StartPolls();
  void Poll(const ModelLabel& label, PollState& state) const;
  void Record(const ModelLabel& label, const absl::Status& outcome, PollState& state) const;

  Repository& repository_;
  Metrics& metrics_;
  const std::chrono::milliseconds interval_;
  const Log log_;
  std::map<ModelLabel, PollState> poll_states_;
  std::jthread ticker_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REFRESHER_H_
