// The child reads blocks of batches. A block is the number of batches, followed by each input of
// each batch as a byte count and the bytes. For each batch, the child replies with the seconds as a
// double, and a float32 score for each row.

#include "tools/bench/torch_dlrm.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"

namespace larder {
namespace {

constexpr const char* kScript =
#include "tools/bench/torch_dlrm.inc"
    ;

class Child {
 public:
  Child(pid_t id, FileDescriptor socket) : id_(id), socket_(std::move(socket)) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    socket_ = FileDescriptor();
    waitpid(id_, nullptr, 0);
  }

  absl::StatusOr<std::vector<Scored>> Score(const std::vector<Tensors>& batches) const {
    LARDER_RETURN_IF_ERROR(SendNumber(batches.size()));
    for (const Tensors& batch : batches) {
      for (const Tensor& input : batch) {
        LARDER_RETURN_IF_ERROR(SendNumber(input.byte_size()));
        LARDER_RETURN_IF_ERROR(Send(input.data(), input.byte_size()));
      }
    }
    std::vector<Scored> results;
    for (const Tensors& batch : batches) {
      LARDER_ASSIGN_OR_RETURN(const Tensor scores,
                              Tensor::Allocate(DType::kFloat32, {batch[0].shape()[0], 1}));
      Scored& result = results.emplace_back(Tensors{scores});
      LARDER_RETURN_IF_ERROR(Receive(&result.seconds, sizeof(result.seconds)));
      LARDER_RETURN_IF_ERROR(Receive(scores.data(), scores.byte_size()));
    }
    return results;
  }

 private:
  static absl::Status Moved(ssize_t done, size_t size) {
    return std::cmp_equal(done, size) ? absl::OkStatus()
                                      : absl::UnavailableError("the PyTorch process has ended");
  }

  absl::Status Send(const void* data, size_t size) const {
    return Moved(send(socket_.get(), data, size, MSG_NOSIGNAL), size);
  }
  absl::Status SendNumber(uint64_t number) const { return Send(&number, sizeof(number)); }
  absl::Status Receive(void* data, size_t size) const {
    return Moved(recv(socket_.get(), data, size, MSG_WAITALL), size);
  }

  pid_t id_;
  FileDescriptor socket_;
};

}  // namespace

absl::StatusOr<Contestant> StartTorchDlrm(const std::string& python, const std::string& model,
                                          int threads) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return FileErrorFromErrno(python, "connect");
  }
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);
  std::array<std::string, 5> words = {python, "-c", kScript, model, absl::StrCat(threads)};
  std::array<char*, words.size() + 1> arguments = {};
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
  pid_t id = 0;
  const int error = posix_spawnp(&id, python.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat(python, ": cannot start"));
  return [child = std::make_shared<Child>(id, std::move(ours))](
             const std::vector<Tensors>& batches) { return child->Score(batches); };
}

}  // namespace larder
