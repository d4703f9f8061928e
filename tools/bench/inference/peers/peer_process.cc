// The messages between this process and worker.py are lines of text, with raw elements after some:
//
//   tensor   "TYPE SIZE...", and then the elements. TYPE is NumPy's name for their type.
//   batch    "COUNT", and then that many tensors.
//   request  "COUNT LIMIT", and then that many batches of inputs.
//   reply    "ok", "COUNT", and then that many times "SECONDS" and a batch of outputs.
//
// The child begins with "ok VERSION". In place of that line or of a reply, it may send
// "failed MESSAGE".

#include "tools/bench/inference/peers/peer_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <optional>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace larder {

const char* const kOnnxRuntimeEngine =
#include "tools/bench/inference/peers/onnx_runtime_engine.inc"
    ;
const char* const kOpenVinoEngine =
#include "tools/bench/inference/peers/openvino_engine.inc"
    ;
const char* const kPyTorchEngine =
#include "tools/bench/inference/peers/pytorch_engine.inc"
    ;
const char* const kLarderEngine =
#include "tools/bench/inference/peers/larder_engine.inc"
    ;

namespace {

constexpr const char* kWorker =
#include "tools/bench/inference/peers/worker.inc"
    ;
// A child that is silent for this long is taken to hang.
constexpr timeval kLongestSilence = {.tv_sec = 300, .tv_usec = 0};

absl::Status ChildIsGone() { return absl::UnavailableError("the process died or hung"); }

std::optional<DType> NumericTypeNamed(std::string_view name) {
  for (int number = 0; number <= static_cast<int>(DType::kBfloat16); ++number) {
    const std::optional<DType> type = DTypeFromNumber(number);
    if (type.has_value() && type != DType::kString && NameOf(*type) == name) return type;
  }
  return std::nullopt;
}

std::string EncodeRequest(const std::vector<Tensors>& batches, double limit) {
  std::string request = absl::StrCat(batches.size(), " ", limit, "\n");
  for (const Tensors& batch : batches) {
    absl::StrAppend(&request, batch.size(), "\n");
    for (const Tensor& input : batch) {
      absl::StrAppend(&request, NameOf(input.type()), " ", absl::StrJoin(input.shape(), " "), "\n",
                      input.bytes());
    }
  }
  return request;
}

}  // namespace

PeerProcess::PeerProcess(PeerCommand command) : command_(std::move(command)), version_("") {
  if (absl::Status started = Spawn(); !started.ok()) version_ = std::move(started);
}

absl::Status PeerProcess::Spawn() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return FileErrorFromErrno(command_.python, "connect to");
  socket_ = FileDescriptor(ends[0]);
  const FileDescriptor theirs(ends[1]);
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &kLongestSilence, sizeof(kLongestSilence));

  std::vector<std::string> words = {
      "env",   "ORT_DISABLE_TELEMETRY=1", command_.python, "-c",
      kWorker, command_.engine,           command_.model,  absl::StrCat(command_.threads)};
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  // Whatever a runtime prints must stay out of the results.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, command_.python + ": cannot start");
  child_ = child;
  return absl::OkStatus();
}

void PeerProcess::Pause() const {
  kill(child_, SIGSTOP);
  // A child that has died is left for Kill to collect.
  siginfo_t info = {};
  TEMP_FAILURE_RETRY(waitid(P_PID, child_, &info, WSTOPPED | WEXITED | WNOWAIT));
}

void PeerProcess::Kill() {
  if (child_ < 0) return;
  kill(child_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
  child_ = -1;
  received_.clear();
  consumed_ = 0;
}

absl::StatusOr<std::string> PeerProcess::AwaitLoad() {
  if (!version_.ok() || !version_->empty()) return version_;
  version_ = ReadVerdict();
  version_.ok() ? Pause() : Kill();
  return version_;
}

absl::StatusOr<std::vector<Scored>> PeerProcess::Score(const std::vector<Tensors>& batches,
                                                       double limit) {
  if (child_ < 0 && version_.ok()) {
    LARDER_RETURN_IF_ERROR(Spawn());
    version_ = "";
  }
  LARDER_RETURN_IF_ERROR(AwaitLoad().status());
  const std::string request = EncodeRequest(batches, limit);
  kill(child_, SIGCONT);
  absl::StatusOr<std::vector<Scored>> results = Exchange(request);
  // After any other error, the rest of the reply may still be on its way.
  results.ok() || absl::IsUnknown(results.status()) ? Pause() : Kill();
  return results;
}

absl::StatusOr<std::vector<Scored>> PeerProcess::Exchange(std::string_view request) {
  while (!request.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL));
    if (sent <= 0) return ChildIsGone();
    request.remove_prefix(sent);
  }
  LARDER_RETURN_IF_ERROR(ReadVerdict().status());
  LARDER_ASSIGN_OR_RETURN(const size_t count, ReadNumber<size_t>());
  std::vector<Scored> results(count);
  for (Scored& result : results) {
    LARDER_ASSIGN_OR_RETURN(result.seconds, ReadNumber<double>());
    LARDER_ASSIGN_OR_RETURN(const size_t outputs, ReadNumber<size_t>());
    while (result.outputs.size() < outputs) {
      LARDER_ASSIGN_OR_RETURN(result.outputs.emplace_back(), ReadTensor());
    }
  }
  return results;
}

absl::StatusOr<std::string> PeerProcess::ReadVerdict() {
  LARDER_ASSIGN_OR_RETURN(const std::string line, ReadLine());
  if (line.starts_with("ok")) return std::string(absl::StripPrefix(line, "ok "));
  return absl::UnknownError(absl::StripPrefix(line, "failed "));
}

absl::StatusOr<Tensor> PeerProcess::ReadTensor() {
  LARDER_ASSIGN_OR_RETURN(const std::string line, ReadLine());
  std::istringstream words(line);
  std::string name;
  words >> name;
  const std::optional<DType> type = NumericTypeNamed(name);
  if (!type.has_value()) return absl::UnimplementedError("an output's type is " + name);
  Shape shape;
  for (int64_t size = 0; words >> size;) shape.push_back(size);
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(*type, std::move(shape)));
  while (received_.size() - consumed_ < tensor.byte_size()) LARDER_RETURN_IF_ERROR(ReceiveMore());
  consumed_ += received_.copy(static_cast<char*>(tensor.data()), tensor.byte_size(), consumed_);
  return tensor;
}

template <typename Number>
absl::StatusOr<Number> PeerProcess::ReadNumber() {
  LARDER_ASSIGN_OR_RETURN(const std::string line, ReadLine());
  if (Number number{}; std::istringstream(line) >> number) return number;
  return absl::InternalError(absl::StrCat("the process sent '", line, "' for a number"));
}

absl::StatusOr<std::string> PeerProcess::ReadLine() {
  while (received_.find('\n', consumed_) == std::string::npos)
    LARDER_RETURN_IF_ERROR(ReceiveMore());
  std::string line = received_.substr(consumed_, received_.find('\n', consumed_) - consumed_);
  consumed_ += line.size() + 1;
  return line;
}

absl::Status PeerProcess::ReceiveMore() {
  received_.erase(0, std::exchange(consumed_, 0));
  std::array<char, 64 << 10> chunk;
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_.get(), chunk.data(), chunk.size(), 0));
  if (size <= 0) return ChildIsGone();
  received_.append(chunk.data(), size);
  return absl::OkStatus();
}

}  // namespace larder
