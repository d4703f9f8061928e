#include "flow/model/runtime.h"

#include <utility>

#include "base/status.h"
#include "cache/function/function_cache.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/model/caching_library.h"
#include "flow/model/engine.h"
#include "flow/model/loaded_model.h"

namespace larder {
namespace {

class CachingRuntime final : public Runtime {
 public:
  explicit CachingRuntime(std::shared_ptr<const Engine> engine)
      : engine_(std::move(engine)), models_(engine_->options().max_kept_models) {}

  absl::StatusOr<std::shared_ptr<const Model>> Load(const std::string& path,
                                                    const LoadOptions& options,
                                                    LoadReport* report) override {
    LoadReport unwanted;
    LoadReport& filled = report == nullptr ? unwanted : *report;
    filled = {};
    if (!options.weights.empty()) return Build(path, options, filled);

    const auto build = [&]() -> absl::StatusOr<Models::Built> {
      LARDER_ASSIGN_OR_RETURN(auto model, Build(path, options, filled));
      return Models::Built{std::move(model)};
    };
    const std::string option_key = LoadedModel::KeyOfOptions(options);
    const FunctionKey key(path, engine_->properties().name, option_key);
    LARDER_ASSIGN_OR_RETURN(Models::Result result, models_.GetOrBuild(key, build));
    if (result.hit && !result.function->IsCurrent(options)) {
      result = {};  // Frees its tables' share of the budget before the new ones claim theirs.
      models_.Remove(path);
      LARDER_ASSIGN_OR_RETURN(result, models_.GetOrBuild(key, build));
    }
    filled.function_cache_hit = result.hit;
    return std::move(result.function);
  }

  void Unload(const std::string& path) override { models_.Remove(path); }

  std::unique_ptr<FunctionLibrary> NewLibrary() const override {
    return NewCachingLibrary(engine_);
  }

 private:
  using Models = FunctionCache<LoadedModel>;

  absl::StatusOr<std::shared_ptr<const LoadedModel>> Build(const std::string& path,
                                                           const LoadOptions& options,
                                                           LoadReport& report) const {
    LARDER_ASSIGN_OR_RETURN(graph::OnnxModel model, graph::ReadModel(path));
    auto loaded = LoadedModel::Create(engine_, std::move(model), options, report);
    if (loaded.ok() || loaded.status().message().starts_with(path)) return loaded;
    return Annotate(loaded.status(), path);
  }

  const std::shared_ptr<const Engine> engine_;
  Models models_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Create(RuntimeOptions options) {
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Engine> engine, Engine::Create(std::move(options)));
  return std::make_unique<CachingRuntime>(std::move(engine));
}

}  // namespace larder
