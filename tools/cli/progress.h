// A line that says how far long work has come.

#ifndef LARDER_TOOLS_CLI_PROGRESS_H_
#define LARDER_TOOLS_CLI_PROGRESS_H_

#include <unistd.h>

#include <chrono>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace larder {

// Silent unless `fd` is a terminal. Erases its line on destruction. Not thread-safe.
class Progress {
 public:
  explicit Progress(int fd = STDERR_FILENO);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Clear(); }

  void Show(std::string_view text);

  // Shows `text()` if the line has stood for a while. Cheap enough to call for every batch.
  void Update(absl::FunctionRef<std::string()> text);

  // Makes way for other output.
  void Clear() { Show(""); }

 private:
  int fd_;
  bool on_terminal_;
  bool showing_ = false;
  std::chrono::steady_clock::time_point last_change_ = std::chrono::steady_clock::now();
};

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_PROGRESS_H_
