// Keeping a server's models up with their stores.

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

// Once in each interval it refreshes every model in service that reads a store, each on a thread of
// its own, so that a silent store holds up only its own models. One that cannot take a generation
// in place is loaded again. Not thread-safe.
class Refresher {
 public:
  // Hears, on any thread, of each change of generation, and once of each cause of failure.
  using Log = std::function<void(std::string_view)>;

  // `repository` and `metrics` outlive it.
  Refresher(Repository& repository, Metrics& metrics, std::chrono::milliseconds interval, Log log);

  // Starts no more refreshes. False if some are still under way at `deadline`; destruction waits
  // for them.
  bool Stop(std::chrono::steady_clock::time_point deadline);

 private:
  using Clock = std::chrono::steady_clock;

  // What is known of one model. While a poll is under way, all but `poll` is that poll's.
  struct Watch {
    std::set<std::string> reported;  // Since the last success.
    // A load is dear, so each waits twice as long as the last, until a refresh succeeds.
    Clock::duration reload_pause{};
    Clock::time_point next_reload;
    std::future<void> poll;
  };

  void StartPolls();
  void Poll(const std::string& name, Watch& watch) const;
  void Record(const std::string& name, const absl::Status& outcome, Watch& watch) const;

  Repository& repository_;
  Metrics& metrics_;
  const std::chrono::milliseconds interval_;
  const Log log_;
  std::map<std::string, Watch> watches_;
  std::jthread ticker_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REFRESHER_H_
