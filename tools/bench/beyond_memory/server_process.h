// Runs larder-serve as a child process on loopback, and scores batches of a synthetic DLRM through
// it over HTTP.

#ifndef LARDER_TOOLS_BENCH_BEYOND_MEMORY_SERVER_PROCESS_H_
#define LARDER_TOOLS_BENCH_BEYOND_MEMORY_SERVER_PROCESS_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/file.h"
#include "device/tensor.h"
#include "flow/serve/client/http_client.h"
#include "flow/signature.h"
#include "tools/bench/beyond_memory/timed_run.h"

namespace larder {

// The server shares this process's standard error. It is killed when this object is destroyed, or
// when the thread that started it ends. Not thread-safe.
class ServerProcess final : public Scorer {
 public:
  static constexpr char kModelName[] = "dlrm";

  // `command` is the binary's path, the model's path and any flags but the name and the ports.
  // Returns once the server listens.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Start(std::vector<std::string> command,
                                                              std::vector<TensorSpec> inputs);

  ~ServerProcess() override;

  absl::StatusOr<Tensor> Score(absl::Span<const Tensor> inputs) override;
  absl::StatusOr<LookupCounts> CountLookups() override;
  pid_t process() const override { return child_; }

  // Sends SIGTERM and waits. Fails unless the server exits with status 0.
  absl::Status Stop();

 private:
  absl::Status Spawn(std::vector<std::string> command);
  absl::StatusOr<int> AwaitPort();
  absl::StatusOr<serve::HttpAnswer> Ask(const std::string& request);
  int SignalAndWait(int signal);

  std::vector<TensorSpec> inputs_;
  pid_t child_ = -1;
  FileDescriptor output_;
  std::optional<serve::HttpClient> client_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_BEYOND_MEMORY_SERVER_PROCESS_H_
