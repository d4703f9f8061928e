#include "tools/bench/serve/served_model.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/model/service/service.h"
#include "flow/serve/client/grpc_client.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "flow/serve/server.h"
#include "tools/bench/harness/measure.h"

namespace larder {
namespace {

constexpr char kServedName[] = "model";

struct ServerAndClient {
  std::string Encode(const Tensors& batch) const {
    std::vector<serve::NamedTensor> named;
    for (const Tensor& input : batch) named.push_back({inputs[named.size()].name, input});
    return serve::EncodeGrpcInfer({kServedName}, named);
  }

  absl::StatusOr<std::vector<Scored>> Score(const std::vector<Tensors>& batches,
                                            double limit) const {
    return ScoreBlock(batches, limit, [&](const Tensors& batch) -> absl::StatusOr<Scored> {
      const std::string request = Encode(batch);
      const Stopwatch watch;
      LARDER_ASSIGN_OR_RETURN(const std::string response, client->Call("ModelInfer", request));
      Scored scored = {.seconds = watch.seconds()};
      LARDER_ASSIGN_OR_RETURN(scored.outputs, serve::DecodeGrpcOutputs(response));
      return scored;
    });
  }

  std::unique_ptr<ServiceHost> host;
  std::unique_ptr<serve::Server> server;
  std::optional<serve::GrpcClient> client;
  std::vector<TensorSpec> inputs;
};

}  // namespace

absl::StatusOr<Contestant> ServeOverGrpc(const std::string& path, int threads) {
  const auto both = std::make_shared<ServerAndClient>();
  LARDER_ASSIGN_OR_RETURN(both->host, ServiceHost::Create({.runtime = {.threads = threads}}));
  LARDER_ASSIGN_OR_RETURN(serve::ModelFiles files, serve::ModelFiles::Single(kServedName, path));
  LARDER_ASSIGN_OR_RETURN(both->server, serve::Server::Start(std::move(files), *both->host,
                                                             {.http_port = serve::kNoPort}));
  LARDER_ASSIGN_OR_RETURN(const serve::ModelHandle model,
                          both->server->repository().Find(kServedName));
  model->service->WaitUntilWarm();
  both->inputs = model->service->signature().inputs;
  both->client.emplace(both->server->grpc_port());
  return [both](const std::vector<Tensors>& batches, double limit) {
    return both->Score(batches, limit);
  };
}

}  // namespace larder
