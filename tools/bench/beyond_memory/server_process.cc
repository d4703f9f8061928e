#include "tools/bench/beyond_memory/server_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "flow/serve/protocol/http_codec.h"

namespace larder {
namespace {

// The sum of a metric over its labels.
double SumOfSeries(std::string_view metrics, std::string_view name) {
  const std::string start = absl::StrCat(name, "{");
  double sum = 0;
  for (const std::string_view line : absl::StrSplit(metrics, '\n')) {
    double value = 0;
    if (line.starts_with(start) && absl::SimpleAtod(line.substr(line.rfind(' ')), &value))
      sum += value;
  }
  return sum;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Start(
    std::vector<std::string> command, std::vector<TensorSpec> inputs) {
  command.insert(command.end(), {absl::StrCat("--model_name=", kModelName), "--host=127.0.0.1",
                                 "--http_port=0", "--grpc_port=-1"});
  auto server = std::make_unique<ServerProcess>();
  server->inputs_ = std::move(inputs);
  LARDER_RETURN_IF_ERROR(server->Spawn(std::move(command)));
  LARDER_ASSIGN_OR_RETURN(const int port, server->AwaitPort());
  LARDER_ASSIGN_OR_RETURN(server->client_, serve::HttpClient::Connect(port));
  return server;
}

ServerProcess::~ServerProcess() {
  if (child_ > 0) SignalAndWait(SIGKILL);
}

// Unlike posix_spawn, fork lets the child ask to die with its parent.
absl::Status ServerProcess::Spawn(std::vector<std::string> command) {
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });
  std::array<int, 2> ends{};
  if (access(argv[0], X_OK) != 0 || pipe2(ends.data(), O_CLOEXEC) != 0)
    return FileErrorFromErrno(command[0], "start");
  output_ = FileDescriptor(ends[0]);
  const FileDescriptor child_output(ends[1]);
  child_ = fork();
  if (child_ < 0) return FileErrorFromErrno(command[0], "start");
  if (child_ > 0) return absl::OkStatus();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(child_output.get(), STDOUT_FILENO);
  execv(argv[0], argv.data());
  _exit(1);
}

absl::StatusOr<int> ServerProcess::AwaitPort() {
  std::string line;
  for (char byte = 0; TEMP_FAILURE_RETRY(read(output_.get(), &byte, 1)) == 1;) {
    line += byte;
    if (byte != '\n') continue;
    int port = 0;
    if (line.starts_with("listening") && absl::SimpleAtoi(line.substr(line.rfind(':') + 1), &port))
      return port;
    line.clear();
  }
  return absl::InternalError("larder-serve ended before it listened");
}

absl::StatusOr<serve::HttpAnswer> ServerProcess::Ask(const std::string& request) {
  LARDER_ASSIGN_OR_RETURN(serve::HttpAnswer answer, client_->Ask(request));
  if (answer.status != 200) return absl::InternalError("larder-serve: " + answer.body);
  return answer;
}

absl::StatusOr<Tensor> ServerProcess::Score(absl::Span<const Tensor> inputs) {
  std::vector<serve::NamedTensor> named;
  for (const Tensor& input : inputs)
    named.push_back({inputs_[named.size()].name, input, /*binary=*/true});
  LARDER_ASSIGN_OR_RETURN(const serve::HttpBody body,
                          serve::EncodeHttpInfer(named, {{"binary_data_output", true}}));
  LARDER_ASSIGN_OR_RETURN(
      const serve::HttpAnswer answer,
      Ask(serve::FormatHttpRequest(
          "POST", absl::StrCat("/v2/models/", kModelName, "/infer"), body.bytes,
          absl::StrCat(serve::kJsonLengthHeader, ": ", *body.json_length, "\r\n"))));
  // The model's only output follows the JSON.
  LARDER_ASSIGN_OR_RETURN(Tensor scores, Tensor::Allocate(DType::kFloat32, {inputs[0].shape()[0]}));
  const size_t size = scores.byte_size();
  if (answer.body.size() < size) return absl::InternalError("larder-serve sent too few scores");
  std::memcpy(scores.data(), &answer.body[answer.body.size() - size], size);
  return scores;
}

absl::StatusOr<LookupCounts> ServerProcess::CountLookups() {
  LARDER_ASSIGN_OR_RETURN(const serve::HttpAnswer metrics,
                          Ask(serve::FormatHttpRequest("GET", "/metrics")));
  return LookupCounts{.lookups = SumOfSeries(metrics.body, "larder_table_lookups_total"),
                      .hits = SumOfSeries(metrics.body, "larder_table_device_hits_total")};
}

absl::Status ServerProcess::Stop() {
  client_.reset();
  if (SignalAndWait(SIGTERM) == 0) return absl::OkStatus();
  return absl::InternalError("larder-serve did not stop cleanly");
}

int ServerProcess::SignalAndWait(int signal) {
  kill(child_, signal);
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child_, &status, 0));
  child_ = -1;
  return status;
}

}  // namespace larder
