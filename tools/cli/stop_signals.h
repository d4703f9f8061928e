// Turns SIGTERM and SIGINT into a graceful shutdown of larder-serve: the first signal starts
// draining requests, and a second signal or a timeout ends the process.

#ifndef LARDER_TOOLS_CLI_STOP_SIGNALS_H_
#define LARDER_TOOLS_CLI_STOP_SIGNALS_H_

#include <atomic>
#include <chrono>
#include <memory>

namespace larder::serve {

// Create one object, before any other thread starts. A signal before BeginServing ends the process
// at once, with success. After BeginServing, the first signal makes Wait return. A second signal,
// or `patience` passing after the first, ends the process with a line on standard error.
class StopSignals {
 public:
  explicit StopSignals(std::chrono::seconds patience);

  void BeginServing() { *phase_ = Phase::kServing; }
  void Wait() const { phase_->wait(Phase::kServing); }

 private:
  enum class Phase : int { kStarting, kServing, kDraining };

  // Shared with a thread that lasts as long as the process.
  const std::shared_ptr<std::atomic<Phase>> phase_ = std::make_shared<std::atomic<Phase>>();
};

}  // namespace larder::serve

#endif  // LARDER_TOOLS_CLI_STOP_SIGNALS_H_
