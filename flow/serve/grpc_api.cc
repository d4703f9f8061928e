#include "flow/serve/grpc_api.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "flow/serve/protocol/grpc_codec.h"

namespace larder::serve {
namespace {

using Serialized = absl::StatusOr<std::string>;

Serialized AnswerServerLive(const GrpcRequest&) { return EncodeGrpcVerdict(true); }

Serialized AnswerServerReady(const GrpcRequest& call) {
  return EncodeGrpcVerdict(call.server_state.repository.IsReady());
}

Serialized AnswerServerMetadata(const GrpcRequest&) { return ToProto(DescribeServer()); }

Serialized AnswerModelReady(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef wanted, DecodeGrpcModelRequest(call.bytes));
  const absl::StatusOr<ModelHandle> model =
      call.server_state.repository.Find(wanted.name, wanted.version);
  return EncodeGrpcVerdict(model.ok() && (*model)->has_rows->load());
}

Serialized AnswerModelMetadata(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef wanted, DecodeGrpcModelRequest(call.bytes));
  LARDER_ASSIGN_OR_RETURN(const ModelHandle model,
                          call.server_state.repository.Find(wanted.name, wanted.version));
  return ToProto(model->metadata);
}

Serialized AnswerIndex(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const bool only_ready, DecodeGrpcIndexRequest(call.bytes));
  LARDER_ASSIGN_OR_RETURN(const auto index, call.server_state.repository.Index(only_ready));
  return ToProto(index);
}

Serialized AnswerLoad(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const RepositoryRequest request, DecodeGrpcRepositoryRequest(call.bytes));
  LARDER_RETURN_IF_ERROR(
      call.server_state.Load(request.name, request.parameters, call.is_abandoned));
  return "";
}

Serialized AnswerUnload(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const RepositoryRequest request, DecodeGrpcRepositoryRequest(call.bytes));
  LARDER_RETURN_IF_ERROR(call.server_state.repository.Unload(request.name, call.is_abandoned));
  return "";
}

constexpr std::array kMethods = {
    GrpcMethod{"/inference.GRPCInferenceService/ServerLive", AnswerServerLive, Access::kProbe},
    GrpcMethod{"/inference.GRPCInferenceService/ServerReady", AnswerServerReady, Access::kProbe},
    GrpcMethod{"/inference.GRPCInferenceService/ServerMetadata", AnswerServerMetadata},
    GrpcMethod{"/inference.GRPCInferenceService/ModelReady", AnswerModelReady},
    GrpcMethod{"/inference.GRPCInferenceService/ModelMetadata", AnswerModelMetadata},
    GrpcMethod{"/inference.GRPCInferenceService/RepositoryIndex", AnswerIndex},
    GrpcMethod{"/inference.GRPCInferenceService/RepositoryModelLoad", AnswerLoad, Access::kControl,
               /*may_block=*/true},
    GrpcMethod{"/inference.GRPCInferenceService/RepositoryModelUnload", AnswerUnload,
               Access::kControl, /*may_block=*/true},
};

}  // namespace

const GrpcMethod* FindGrpcMethod(std::string_view full_name) {
  const auto* const found = std::ranges::find(kMethods, full_name, &GrpcMethod::name);
  return found == kMethods.end() ? nullptr : found;
}

}  // namespace larder::serve
