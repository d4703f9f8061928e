#include "tools/cli/progress.h"

#include "absl/strings/str_cat.h"

namespace larder {
namespace {

constexpr std::chrono::milliseconds kInterval(250);

}  // namespace

ProgressLine::ProgressLine(int fd) : fd_(fd), on_terminal_(isatty(fd) == 1) {}

void ProgressLine::Show(std::string_view text) {
  if (!on_terminal_ || (text.empty() && !showing_)) return;
  const std::string line = absl::StrCat("\r\x1b[K", text);
  on_terminal_ = write(fd_, line.data(), line.size()) >= 0;
  showing_ = !text.empty();
  last_change_ = std::chrono::steady_clock::now();
}

void ProgressLine::Update(absl::FunctionRef<std::string()> text) {
  if (on_terminal_ && std::chrono::steady_clock::now() - last_change_ >= kInterval) Show(text());
}

}  // namespace larder
