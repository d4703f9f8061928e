// Runs a model in another runtime, in a Python child process, as a contestant beside Larder.

#ifndef LARDER_TOOLS_BENCH_INFERENCE_PEERS_PEER_PROCESS_H_
#define LARDER_TOOLS_BENCH_INFERENCE_PEERS_PEER_PROCESS_H_

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"
#include "tools/bench/harness/time_in_turns.h"

namespace larder {

// The Python sources of the engines that worker.py can run.
extern const char* const kOnnxRuntimeEngine;
extern const char* const kOpenVinoEngine;
extern const char* const kPyTorchEngine;
extern const char* const kLarderEngine;

struct PeerCommand {
  std::string python;  // A path, or a name to look up in $PATH.
  std::string engine;
  std::string model;
  int threads = 1;
};

// The child times its runtime's calls itself, so moving tensors between the processes is not
// counted. It is stopped with SIGSTOP between its turns, so that its spinning threads take no core
// from another contestant. It is killed when this object is destroyed, or when the thread that
// started it ends. Not thread-safe.
class PeerProcess {
 public:
  // Starts the child, which loads the model in the background.
  explicit PeerProcess(PeerCommand command);
  PeerProcess(const PeerProcess&) = delete;
  PeerProcess& operator=(const PeerProcess&) = delete;
  ~PeerProcess() { Kill(); }

  // Waits until the model is loaded, and returns the runtime's version. A failure is final.
  absl::StatusOr<std::string> AwaitLoad();

  // Scores as a Contestant does. Unknown, with the runtime's message, if the runtime refuses.
  // Unavailable if the child dies or hangs, in which case the next call starts another.
  absl::StatusOr<std::vector<Scored>> Score(const std::vector<Tensors>& batches, double limit);

 private:
  absl::Status Spawn();
  void Pause() const;
  void Kill();
  absl::StatusOr<std::vector<Scored>> Exchange(std::string_view request);

  // Returns what follows "ok" in the first line of a reply.
  absl::StatusOr<std::string> ReadVerdict();
  absl::StatusOr<Tensor> ReadTensor();
  template <typename Number>
  absl::StatusOr<Number> ReadNumber();
  absl::StatusOr<std::string> ReadLine();
  absl::Status ReceiveMore();

  const PeerCommand command_;
  pid_t child_ = -1;
  FileDescriptor socket_;
  // The version is empty while the child is loading.
  absl::StatusOr<std::string> version_;
  std::string received_;
  size_t consumed_ = 0;  // The bytes of `received_` that have been read.
};

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_INFERENCE_PEERS_PEER_PROCESS_H_
