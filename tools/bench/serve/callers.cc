#include "tools/bench/serve/callers.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/serve/client/grpc_client.h"
#include "flow/serve/client/http_client.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "flow/serve/protocol/http_codec.h"
#include "flow/synthetic/dlrm_requests.h"

namespace larder {

absl::StatusOr<Requests> MakeRequests(const DlrmSpec& spec, Transport transport, int64_t rows) {
  constexpr int kDistinctRequests = 1024;
  DlrmRequests traffic(spec, /*seed=*/1);
  const std::vector<TensorSpec> specs = spec.Inputs();
  Requests requests;
  while (requests.size() < kDistinctRequests) {
    std::vector<serve::NamedTensor> inputs;
    for (Tensor& tensor : traffic.NextBatch(rows)) {
      inputs.push_back({specs[inputs.size()].name, std::move(tensor), /*binary=*/true});
    }
    if (transport == Transport::kGrpc) {
      requests.push_back(serve::EncodeGrpcInfer({"dlrm"}, inputs));
      continue;
    }
    LARDER_ASSIGN_OR_RETURN(const serve::HttpBody body,
                            serve::EncodeHttpInfer(inputs, {{"binary_data_output", true}}));
    requests.push_back(serve::FormatHttpRequest(
        "POST", "/v2/models/dlrm/infer", body.bytes,
        absl::StrCat(serve::kJsonLengthHeader, ": ", *body.json_length, "\r\n")));
  }
  return requests;
}

absl::StatusOr<Caller> Connect(const serve::Server& server, Transport transport,
                               const Requests& requests) {
  if (transport == Transport::kGrpc) {
    return [&requests, client = serve::GrpcClient(server.grpc_port())](int64_t number) {
      return client.Call("ModelInfer", requests[number % requests.size()]).status();
    };
  }
  LARDER_ASSIGN_OR_RETURN(serve::HttpClient connected,
                          serve::HttpClient::Connect(server.http_port()));
  const auto client = std::make_shared<serve::HttpClient>(std::move(connected));
  return [&requests, client](int64_t number) -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(const serve::HttpAnswer answer,
                            client->Ask(requests[number % requests.size()]));
    if (answer.status == 200) return absl::OkStatus();
    return answer.status == 429 ? absl::ResourceExhaustedError("")
                                : absl::InternalError(answer.body);
  };
}

}  // namespace larder
