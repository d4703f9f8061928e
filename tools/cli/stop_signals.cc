#include "tools/cli/stop_signals.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "tools/cli/command.h"

namespace larder::serve {

StopSignals::StopSignals(std::chrono::seconds patience) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, patience, phase = phase_] {
    TEMP_FAILURE_RETRY(sigwaitinfo(&signals, nullptr));
    if (phase->exchange(Phase::kDraining) == Phase::kStarting) std::_Exit(EXIT_SUCCESS);
    phase->notify_all();
    const timespec timeout = {.tv_sec = patience.count()};
    const bool timed_out = TEMP_FAILURE_RETRY(sigtimedwait(&signals, nullptr, &timeout)) < 0;
    PrintDiagnostic(timed_out ? "stopped with requests unanswered after --drain_seconds"
                              : "stopped by a second signal, before the drain had ended");
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

}  // namespace larder::serve
