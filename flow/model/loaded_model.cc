#include "flow/model/loaded_model.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "flow/model/cached_compile.h"
#include "flow/model/weights.h"
#include "flow/program/describe.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadedModel::Create(
    std::shared_ptr<const Engine> engine, graph::OnnxModel model, const LoadOptions& options,
    LoadReport& report) {
  LARDER_RETURN_IF_ERROR(ReplaceWeights(options.weights, model));
  LARDER_ASSIGN_OR_RETURN(program::Program program, CachedCompile(*engine, model, options, report));
  LARDER_RETURN_IF_ERROR(engine->device().context->MakeCurrent());

  auto loaded = std::make_shared<LoadedModel>();
  loaded->engine_ = std::move(engine);
  const Engine& shared = *loaded->engine_;
  LARDER_ASSIGN_OR_RETURN(loaded->tables_, ModelTables::Open(shared, program, model, options));
  const auto read_weight = [&](std::string_view name, const TensorView& into) -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(const graph::Weight* weight,
                            FindWeight(model, name, into.type, into.shape()));
    return weight->Read(into.data);
  };
  const program::Machine machine{.host = &shared.host(),
                                 .device = &shared.device(),
                                 .pool = &shared.pool(),
                                 .rows = loaded->tables_.get()};
  LARDER_ASSIGN_OR_RETURN(loaded->executable_,
                          program::Executable::Create(std::move(program), machine, read_weight));
  // Otherwise the weights could be a mix of two versions.
  for (const auto& file : model.files) LARDER_RETURN_IF_ERROR(file->CheckUnmodified());
  loaded->signature_ = program::SignatureOf(loaded->executable_->program());
  loaded->files_ = std::move(model.files);
  return loaded;
}

bool LoadedModel::IsCurrent() const { return std::ranges::all_of(files_, &File::IsCurrent); }

std::string LoadedModel::DescribeProgram() const {
  return program::Describe(executable_->program(), engine_->properties().name);
}

}  // namespace larder
