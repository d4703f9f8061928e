#include "flow/serve/api/grpc_methods.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/grpc_codec.h"

namespace larder::serve {
namespace {

using Serialized = absl::StatusOr<std::string>;

Serialized AnswerServerLive(const GrpcRequest& call) {
  return EncodeGrpcVerdict(call.server_state.repository.IsLive());
}

Serialized AnswerServerReady(const GrpcRequest& call) {
  return EncodeGrpcVerdict(call.server_state.repository.IsReady());
}

// The probe needs no token, so it does not say which models exist.
Serialized AnswerHealthCheck(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef service, DecodeGrpcModelRequest(call.bytes));
  const Repository& repository = call.server_state.repository;
  if (service.name == "liveness") return EncodeGrpcHealth(repository.IsLive());
  if (service.name.empty() || service.name == "readiness" ||
      service.name == "inference.GRPCInferenceService")
    return EncodeGrpcHealth(repository.IsReady());
  return absl::NotFoundError("this server has no service " + Quoted(service.name));
}

Serialized AnswerServerMetadata(const GrpcRequest&) { return ToProto(DescribeServer()); }

Serialized AnswerModelReady(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef wanted, DecodeGrpcModelRequest(call.bytes));
  return EncodeGrpcVerdict(call.server_state.IsModelReady(wanted.name, wanted.version));
}

Serialized AnswerModelMetadata(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef wanted, DecodeGrpcModelRequest(call.bytes));
  LARDER_ASSIGN_OR_RETURN(const ModelMetadata model,
                          call.server_state.DescribeModel(wanted.name, wanted.version));
  return ToProto(model);
}

Serialized AnswerModelConfig(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef wanted, DecodeGrpcModelRequest(call.bytes));
  return call.server_state.ReportConfig(wanted.name, wanted.version, Encoding::kProto);
}

Serialized AnswerModelStatistics(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef wanted, DecodeGrpcModelRequest(call.bytes));
  return call.server_state.ReportStatistics(wanted.name, wanted.version, Encoding::kProto);
}

Serialized AnswerRegionStatus(const GrpcRequest& call) {
  LARDER_ASSIGN_OR_RETURN(const ModelRef region, DecodeGrpcModelRequest(call.bytes));
  LARDER_RETURN_IF_ERROR(CheckSharedMemoryStatus(region.name));
  return "";
}

Serialized AnswerRegisterRegion(const GrpcRequest&) { return RefuseSharedMemory(); }

// As in Triton, it is no error to unregister a region that does not exist.
Serialized AnswerUnregisterRegion(const GrpcRequest&) { return ""; }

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
    GrpcMethod{"/grpc.health.v1.Health/Check", AnswerHealthCheck, Access::kProbe},
    GrpcMethod{"/inference.GRPCInferenceService/ServerLive", AnswerServerLive, Access::kProbe},
    GrpcMethod{"/inference.GRPCInferenceService/ServerReady", AnswerServerReady, Access::kProbe},
    GrpcMethod{"/inference.GRPCInferenceService/ServerMetadata", AnswerServerMetadata},
    GrpcMethod{"/inference.GRPCInferenceService/ModelReady", AnswerModelReady},
    GrpcMethod{"/inference.GRPCInferenceService/ModelMetadata", AnswerModelMetadata},
    GrpcMethod{"/inference.GRPCInferenceService/ModelConfig", AnswerModelConfig},
    GrpcMethod{"/inference.GRPCInferenceService/ModelStatistics", AnswerModelStatistics},
    GrpcMethod{"/inference.GRPCInferenceService/SystemSharedMemoryStatus", AnswerRegionStatus},
    GrpcMethod{"/inference.GRPCInferenceService/SystemSharedMemoryRegister", AnswerRegisterRegion},
    GrpcMethod{"/inference.GRPCInferenceService/SystemSharedMemoryUnregister",
               AnswerUnregisterRegion},
    GrpcMethod{"/inference.GRPCInferenceService/CudaSharedMemoryStatus", AnswerRegionStatus},
    GrpcMethod{"/inference.GRPCInferenceService/CudaSharedMemoryRegister", AnswerRegisterRegion},
    GrpcMethod{"/inference.GRPCInferenceService/CudaSharedMemoryUnregister",
               AnswerUnregisterRegion},
    GrpcMethod{"/inference.GRPCInferenceService/RepositoryIndex", AnswerIndex},
    GrpcMethod{"/inference.GRPCInferenceService/RepositoryModelLoad", AnswerLoad, Access::kControl},
    GrpcMethod{"/inference.GRPCInferenceService/RepositoryModelUnload", AnswerUnload,
               Access::kControl},
};

}  // namespace

const GrpcMethod* FindGrpcMethod(std::string_view full_name) {
  const auto* const found = std::ranges::find(kMethods, full_name, &GrpcMethod::name);
  return found == kMethods.end() ? nullptr : found;
}

}  // namespace larder::serve
