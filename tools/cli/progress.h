// Shows the progress of long work on one line of the terminal, which each update overwrites.

#ifndef LARDER_TOOLS_CLI_PROGRESS_H_
#define LARDER_TOOLS_CLI_PROGRESS_H_

#include <unistd.h>

#include <chrono>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace larder {

// Silent unless `fd` is a terminal. Erases its line on destruction. Not thread-safe.
class ProgressLine {
 public:
  explicit ProgressLine(int fd = STDERR_FILENO);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  void Show(std::string_view text);

  // Shows `text()`, unless the line has changed very recently. Cheap enough to call for every
  // batch.
  void Update(absl::FunctionRef<std::string()> text);

  // Erases the line, so that other output can be printed.
  void Clear() { Show(""); }

 private:
  int fd_;
  bool on_terminal_;
  bool showing_ = false;
  std::chrono::steady_clock::time_point last_change_ = std::chrono::steady_clock::now();
};

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_PROGRESS_H_
