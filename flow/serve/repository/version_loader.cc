#include "flow/serve/repository/version_loader.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/repository/warm_up.h"
#include "flow/serve/triton/ensemble.h"

namespace larder::serve {
namespace {

// The functions below fill in the model's platform, files, service and tensors.

absl::Status LoadFile(const VersionLoader& loader, const FileStamps* required, ServedModel& model,
                      LoadReport& report) {
  model.files = StampFiles(model.path, loader.config_path);
  if (required != nullptr) LARDER_RETURN_IF_ERROR(CheckSameFiles(*required, model.files));
  if (IsPipelineFile(model.path)) {
    model.metadata.platform = kPipelinePlatform;
    LARDER_ASSIGN_OR_RETURN(model.service, loader.host.Load(model.path, &report));
  } else {
    model.metadata.platform = kOnnxPlatform;
    const sched::PipelineDefaults& defaults = loader.host.defaults();
    sched::PipelineSpec spec = {.stages = {model.config.StageFor(model.path, defaults)},
                                .max_in_flight = defaults.max_in_flight};
    LARDER_ASSIGN_OR_RETURN(model.service, loader.host.LoadPipeline(std::move(spec), &report));
  }
  // A link may have been repointed during the load.
  if (required != nullptr)
    LARDER_RETURN_IF_ERROR(CheckSameFiles(*required, StampFiles(model.path, loader.config_path)));
  LARDER_ASSIGN_OR_RETURN(model.tensors,
                          TensorMapping::Create(model.service->signature(), model.config));
  return absl::OkStatus();
}

absl::StatusOr<ModelHandle> OnnxMember(const VersionLoader& loader, const TritonConfig& config,
                                       const StepModel& step) {
  absl::StatusOr<ModelHandle> member = loader.find_member(step);
  if (!member.ok())
    return config.Refuse(absl::StrCat("a step cannot run: ", member.status().message()));
  if ((*member)->metadata.platform == kOnnxPlatform) return member;
  return config.Refuse(absl::StrCat("a step must be an ONNX model, but ", Quoted(step.name),
                                    " is an ensemble or a pipeline"));
}

// The stages load their members' files again, which shares the members' weights and tables.
absl::Status LoadEnsemble(const VersionLoader& loader, const FileStamps* required,
                          ServedModel& model, LoadReport& report) {
  model.metadata.platform = kEnsemblePlatform;
  const sched::PipelineDefaults& defaults = loader.host.defaults();
  std::vector<ModelHandle> handles;
  std::vector<EnsembleMember> members;
  for (const StepModel& step : model.config.steps()) {
    LARDER_ASSIGN_OR_RETURN(handles.emplace_back(), OnnxMember(loader, model.config, step));
    const ServedModel& member = *handles.back();
    members.push_back({member.config.StageFor(member.path, defaults), member.tensors});
    model.members.push_back({step.name, member.metadata.version});
    model.files.Add(member.files);
  }
  if (required != nullptr) LARDER_RETURN_IF_ERROR(CheckSameFiles(*required, model.files));
  LARDER_ASSIGN_OR_RETURN(EnsemblePipeline pipeline, PipelineOfEnsemble(model.config, members));
  pipeline.spec.max_in_flight = defaults.max_in_flight;
  auto service = loader.host.LoadPipeline(std::move(pipeline.spec), &report);
  LARDER_RETURN_IF_ERROR(Annotate(service.status(), model.config.path()));
  model.service = *std::move(service);
  // Otherwise the ensemble would deploy files that its member does not serve.
  for (const ModelHandle& member : handles) {
    LARDER_RETURN_IF_ERROR(
        CheckSameFiles(member->files, StampFiles(member->path, loader.config_path)));
  }
  LARDER_ASSIGN_OR_RETURN(
      model.tensors,
      TensorMapping::Create(model.service->signature(), model.config, pipeline.model_shapes));
  return absl::OkStatus();
}

std::vector<TensorSpec> SpecsOf(const std::vector<TensorMapping::Link>& links) {
  std::vector<TensorSpec> specs;
  specs.reserve(links.size());
  for (const TensorMapping::Link& link : links) specs.push_back(link.spec);
  return specs;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServedModel>> VersionLoader::Load(const std::string& name,
                                                                 const std::string& version,
                                                                 const TritonConfig& config,
                                                                 const FileStamps* required) const {
  LARDER_RETURN_IF_ERROR(config.CheckSupported());
  auto model = std::make_unique<ServedModel>();
  model->metadata = {.name = name, .version = version};
  model->config = config;
  const std::string path = files.PathOf(name, version, config.model_file_name());
  LoadReport report;
  if (config.steps().empty() || IsPipelineFile(path)) {
    model->path = path;
    LARDER_RETURN_IF_ERROR(LoadFile(*this, required, *model, report));
  } else {
    LARDER_RETURN_IF_ERROR(LoadEnsemble(*this, required, *model, report));
  }
  loaded(report);
  LARDER_RETURN_IF_ERROR(WarmUp(*model, path));
  model->metadata.inputs = SpecsOf(model->tensors.inputs());
  model->metadata.outputs = SpecsOf(model->tensors.outputs());
  model->metadata.has_batch_axis = model->tensors.max_batch_size() > 0;
  model->reads_store = !model->service->Generations().empty();
  model->loaded_at = std::chrono::steady_clock::now();
  model->BeginStatistics();
  return model;
}

}  // namespace larder::serve
