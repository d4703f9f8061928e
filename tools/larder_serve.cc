#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "base/system.h"
#include "flow/io/formats/text.h"
#include "flow/model/service/service.h"
#include "flow/serve/net/listener.h"
#include "flow/serve/server.h"
#include "tools/cli/command.h"
#include "tools/cli/stop_signals.h"
#include "tools/flags/flags.h"

ABSL_FLAG(std::string, model_name, "", "What clients call the one model or pipeline.");
ABSL_FLAG(std::string, model_repository, "",
          "A folder of <name>/<version>/model.onnx or pipeline.txtpb.");
ABSL_FLAG(std::string, host, "127.0.0.1", "The address to listen on; 0.0.0.0 or :: for all.");
ABSL_FLAG(int, http_port, 8000, "For HTTP and /metrics. 0 picks a free port, and -1 turns it off.");
ABSL_FLAG(int, grpc_port, 8001, "For gRPC. 0 picks a free port, and -1 turns it off.");
ABSL_FLAG(std::string, tls_cert, "", "A PEM certificate chain, which puts both ports under TLS.");
ABSL_FLAG(std::string, tls_key, "", "The certificate's PEM key.");
ABSL_FLAG(std::string, token_file, "", "A file with the bearer token that clients must send.");
ABSL_FLAG(std::string, admin_token_file, "",
          "A file with the bearer token for loads and unloads, which are otherwise refused unless "
          "--host is loopback.");
ABSL_FLAG(std::string, max_request_size, "64MiB", "The largest HTTP body or gRPC message.");
ABSL_FLAG(std::string, max_decoded_size, "64MiB",
          "The most that a request's inputs hold, once decoded.");
ABSL_FLAG(int, max_connections, 1024, "The most open connections on each port.");
ABSL_FLAG(int64_t, max_in_flight, 1024, "The most requests that wait or run in each model.");
ABSL_FLAG(int64_t, max_batch_rows, 256, "The most rows that requests are merged into; 1 for none.");
ABSL_FLAG(int64_t, max_batch_delay_us, 0, "How long an idle model waits for more rows to merge.");
ABSL_FLAG(int, replicas, 1, "How many batches of each model may run at once.");
ABSL_FLAG(int, poll_interval_ms, 1000,
          "How often stores are asked for a new generation or pin; 0 for never.");
ABSL_FLAG(std::string, hot_ids_dir, "",
          "Where the cached ids are saved for a warm restart, or off. Default: hot_ids in the "
          "folder of --cache_dir.");
ABSL_FLAG(int, drain_seconds, 30, "How long requests may take to end after SIGTERM.");

namespace larder::serve {
namespace {

constexpr char kUsage[] =
    R"(Serves ONNX models and pipelines by the KServe v2 protocol, over HTTP and gRPC.

Usage:
  larder-serve MODEL.onnx|PIPELINE.txtpb --model_name=NAME [FLAGS]
  larder-serve --model_repository=DIR [FLAGS]

Example:
  larder-serve model.onnx --model_name=ncf --device_cache=10%
)";

template <typename T>
absl::StatusOr<T> InRange(const absl::Flag<T>& flag, int64_t least, int64_t most) {
  const T value = absl::GetFlag(flag);
  if (value >= least && value <= most) return value;
  return absl::InvalidArgumentError(absl::StrCat("--", absl::GetFlagReflectionHandle(flag).Name(),
                                                 " must be from ", least, " to ", most));
}

absl::StatusOr<int> SizeFrom(const absl::Flag<std::string>& flag) {
  const std::string name = absl::StrCat("--", absl::GetFlagReflectionHandle(flag).Name());
  const absl::StatusOr<int64_t> size = ParseByteSize(absl::GetFlag(flag));
  if (!size.ok()) return Annotate(size.status(), name);
  if (*size < 1 || *size > 1 << 30) {
    return absl::InvalidArgumentError(name + " must be from 1 byte to 1GiB");
  }
  return static_cast<int>(*size);
}

absl::StatusOr<ModelFiles> RepositoryIn(const std::string& folder) {
  ModelFiles files = ModelFiles::InFolder(folder, IsForOneModel(LoadOptionsFromFlags()));
  LARDER_RETURN_IF_ERROR(files.Names().status());
  LARDER_RETURN_IF_ERROR(files.CheckModelCount());
  return files;
}

absl::StatusOr<ModelFiles> FilesFromFlags(absl::Span<const std::string> arguments) {
  if (arguments.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "takes one model, but also got ", Quoted(arguments[1]), "; write flags as --name=value"));
  }
  const std::string name = absl::GetFlag(FLAGS_model_name);
  const std::string folder = absl::GetFlag(FLAGS_model_repository);
  if (!folder.empty() && arguments.empty() && name.empty()) return RepositoryIn(folder);
  if (folder.empty() && !arguments.empty() && !name.empty()) {
    return ModelFiles::Single(name, arguments[0]);
  }
  return absl::InvalidArgumentError(
      "needs either MODEL.onnx and --model_name=NAME, or --model_repository=DIR; see --help");
}

std::string HotIdsDirFromFlags() {
  const std::string folder = absl::GetFlag(FLAGS_hot_ids_dir);
  if (!folder.empty()) return folder == "off" ? "" : folder;
  const std::string cache = CacheDirFromFlags();
  return cache.empty() ? "" : cache + "/hot_ids";
}

absl::StatusOr<ServerOptions> ServerOptionsFromFlags() {
  ServerOptions options = {.host = absl::GetFlag(FLAGS_host),
                           .observer = {PrintDiagnostic, ExplainMissIfAsked},
                           .config_path = LoadOptionsFromFlags().config_path,
                           .hot_ids_dir = HotIdsDirFromFlags()};
  LARDER_ASSIGN_OR_RETURN(options.http_port, InRange(FLAGS_http_port, kNoPort, 65535));
  LARDER_ASSIGN_OR_RETURN(options.grpc_port, InRange(FLAGS_grpc_port, kNoPort, 65535));
  if (options.http_port == kNoPort && options.grpc_port == kNoPort) {
    return absl::InvalidArgumentError("--http_port and --grpc_port are both off");
  }
  LARDER_ASSIGN_OR_RETURN(options.max_request_bytes, SizeFrom(FLAGS_max_request_size));
  LARDER_ASSIGN_OR_RETURN(options.max_decoded_bytes, SizeFrom(FLAGS_max_decoded_size));
  LARDER_ASSIGN_OR_RETURN(options.max_connections, InRange(FLAGS_max_connections, 1, 65536));
  LARDER_ASSIGN_OR_RETURN(const int interval, InRange(FLAGS_poll_interval_ms, 0, 86'400'000));
  options.poll_interval = std::chrono::milliseconds(interval);
  const std::string certificate = absl::GetFlag(FLAGS_tls_cert);
  const std::string key = absl::GetFlag(FLAGS_tls_key);
  if (certificate.empty() != key.empty()) {
    return absl::InvalidArgumentError("--tls_cert and --tls_key go together");
  }
  if (!key.empty()) {
    LARDER_ASSIGN_OR_RETURN(options.tls, TlsIdentity::Load(certificate, key));
  }
  if (const std::string path = absl::GetFlag(FLAGS_token_file); !path.empty()) {
    LARDER_ASSIGN_OR_RETURN(options.token, BearerToken::FromFile(path));
  }
  if (const std::string path = absl::GetFlag(FLAGS_admin_token_file); !path.empty()) {
    LARDER_ASSIGN_OR_RETURN(options.admin_token, BearerToken::FromFile(path));
  }
  return options;
}

absl::StatusOr<std::unique_ptr<ServiceHost>> HostFromFlags() {
  ServiceOptions options = {.load = LoadOptionsFromFlags()};
  options.load.follow_updates = absl::GetFlag(FLAGS_poll_interval_ms) > 0;
  LARDER_ASSIGN_OR_RETURN(options.max_in_flight, InRange(FLAGS_max_in_flight, 1, 1'000'000));
  LARDER_ASSIGN_OR_RETURN(options.replicas, InRange(FLAGS_replicas, 1, 64));
  LARDER_ASSIGN_OR_RETURN(options.batching.max_rows, InRange(FLAGS_max_batch_rows, 1, 65'536));
  LARDER_ASSIGN_OR_RETURN(const int64_t delay, InRange(FLAGS_max_batch_delay_us, 0, 10'000'000));
  options.batching.max_delay = std::chrono::microseconds(delay);
  LARDER_ASSIGN_OR_RETURN(options.runtime, RuntimeOptionsFromFlags(/*store_fail_fast=*/true));
  // The other half is for the requests and replies themselves.
  std::shared_ptr<MemoryBudget>& memory = options.runtime.work_memory;
  memory = std::make_shared<MemoryBudget>(memory->capacity() / 2);
  return ServiceHost::Create(std::move(options));
}

// By default, malloc raises its threshold for mapping a block to 32 MiB, and keeps smaller blocks
// in eight arenas for each core. What it holds could then be many times what the budget counts.
void LimitMallocsSlack() {
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  mallopt(M_ARENA_MAX, std::max(UsableCores(), 2));
}

// The usual soft limit of 1024 is less than the connections alone may need.
void RaiseDescriptorLimit() {
  rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string Announcement(const Server& server, bool is_encrypted) {
  std::string text;
  for (const ModelHandle& model : server.repository().InService()) {
    absl::StrAppend(&text, "model ", model->metadata.name, " ", model->DescribeVersion(), "\n");
  }
  if (text.empty()) text = "no model yet: a repository holds <name>/<version>/model.onnx\n";
  text += "listening on";
  for (const auto& [scheme, port] :
       {std::pair("http", server.http_port()), std::pair("grpc", server.grpc_port())}) {
    if (port == kNoPort) continue;
    absl::StrAppend(&text, " ", scheme, is_encrypted ? "s" : "", "://",
                    HostAndPort(server.host(), port));
  }
  return text + "\n";
}

absl::Status Main(absl::Span<const std::string> arguments) {
  LARDER_ASSIGN_OR_RETURN(ModelFiles files, FilesFromFlags(arguments));
  LARDER_ASSIGN_OR_RETURN(const int drain_seconds, InRange(FLAGS_drain_seconds, 1, 86400));
  LARDER_ASSIGN_OR_RETURN(ServerOptions options, ServerOptionsFromFlags());
  const bool is_encrypted = options.tls.has_value();
  // The rest of the time is for the last refusals, and for saving the hot ids.
  options.drain_time = std::chrono::milliseconds(800) * drain_seconds;
  LimitMallocsSlack();
  RaiseDescriptorLimit();
  StopSignals signals{std::chrono::seconds(drain_seconds)};

  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<ServiceHost> host, HostFromFlags());
  options.message_memory = host->work_memory().capacity();
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                          Server::Start(std::move(files), *host, std::move(options)));
  signals.BeginServing();
  // A server whose output nobody reads still serves.
  Print(Announcement(*server, is_encrypted)).IgnoreError();
  signals.Wait();
  // Drain() returns false if a refresh of the tables is still running. A refresh only reads, so
  // exiting without waiting for it loses nothing.
  if (!server->Drain()) std::_Exit(EXIT_SUCCESS);
  return absl::OkStatus();
}

}  // namespace
}  // namespace larder::serve

int main(int argc, char** argv) {
  return larder::RunCommand({"larder-serve", larder::serve::kUsage, larder::serve::Main}, argc,
                            argv);
}
