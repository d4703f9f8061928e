#include "tools/cli/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace larder {
namespace {

std::atomic<const char*> exit_line = nullptr;
std::atomic<int> deferred = 0;
std::atomic<int> noted = 0;

void OnInterrupt(int /*signal*/) {
  if (++noted <= deferred) return;
  const char* const line = exit_line.exchange(nullptr);
  if (line == nullptr) return;  // Another thread is ending the process.
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line, std::strlen(line));
  _exit(EXIT_FAILURE);
}

}  // namespace

void HandleInterrupts(const char* line) {
  exit_line = line;
  std::signal(SIGINT, OnInterrupt);
  std::signal(SIGTERM, OnInterrupt);
}

DeferInterrupts::DeferInterrupts(int count) { deferred = count; }
DeferInterrupts::~DeferInterrupts() { deferred = 0; }

bool WasInterrupted() { return noted > 0; }

}  // namespace larder
