#include "flow/serve/server_state.h"

#include <vector>

#include "base/status.h"
#include "base/version.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/version_choice.h"

namespace larder::serve {

absl::Status ServerState::CheckAccess(Access access, std::string_view authorization) const {
  if (access == Access::kProbe) return absl::OkStatus();
  if (admin_token.is_required() && admin_token.Check(authorization).ok()) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(token.Check(authorization));
  if (access == Access::kClient) return absl::OkStatus();
  if (admin_token.is_required())
    return absl::UnauthenticatedError("loads and unloads need the token in --admin_token_file");
  if (is_loopback) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "a server that listens beyond loopback takes loads and unloads only if it was started with "
      "--admin_token_file");
}

absl::Status ServerState::Load(const std::string& name, const Parameters& parameters,
                               const Repository::IsAbandoned& is_abandoned) const {
  LARDER_ASSIGN_OR_RETURN(const std::string version, ChosenVersion(parameters));
  return repository.Load(name, version, is_abandoned);
}

bool ServerState::IsModelReady(std::string_view name, std::string_view version) const {
  const absl::StatusOr<ModelHandle> model = repository.Find(name, version);
  return model.ok() && repository.IsLive() && (*model)->WhyNotReady().empty();
}

absl::StatusOr<ModelMetadata> ServerState::DescribeModel(std::string_view name,
                                                         std::string_view version) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<ModelHandle> versions, repository.FindAll(name, version));
  ModelMetadata metadata = versions.back()->metadata;
  versions.pop_back();
  for (const ModelHandle& lower : versions)
    metadata.lower_versions.push_back(lower->metadata.version);
  return metadata;
}

absl::StatusOr<std::string> ServerState::ReportConfig(std::string_view name,
                                                      std::string_view version,
                                                      Encoding encoding) const {
  LARDER_ASSIGN_OR_RETURN(const ModelHandle model, repository.Find(name, version));
  return EncodeModelConfig(model->config, model->metadata, encoding);
}

absl::StatusOr<std::string> ServerState::ReportStatistics(std::string_view name,
                                                          std::string_view version,
                                                          Encoding encoding) const {
  const std::vector<ModelHandle> all = repository.InService();
  LARDER_ASSIGN_OR_RETURN(const std::vector<ModelHandle> models,
                          name.empty() ? all : repository.FindAll(name, version));
  std::vector<ModelStatistics> statistics;
  statistics.reserve(models.size());
  for (const ModelHandle& model : models) statistics.push_back(model->Statistics(all));
  return EncodeStatistics(statistics, encoding);
}

absl::Status CheckSharedMemoryStatus(std::string_view region) {
  if (region.empty()) return absl::OkStatus();
  return absl::NotFoundError("there is no shared memory region " + Quoted(region));
}

absl::Status RefuseSharedMemory() {
  return absl::UnimplementedError(
      "shared memory is not supported; send the tensors in the request");
}

ServerMetadata DescribeServer() {
  return {.name = "larder",
          .version = std::string(kLarderVersion),
          .extensions = {"binary_tensor_data", "model_configuration", "model_repository",
                         "statistics"}};
}

}  // namespace larder::serve
