#include "flow/model/caching_library.h"

#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "cache/function/function_cache.h"
#include "flow/graph/onnx/definitions.h"
#include "flow/model/compile/input_forms.h"
#include "flow/model/config/find_config.h"
#include "flow/model/loaded_model.h"

namespace larder {
namespace {

using graph::Definitions;

absl::Status NoModel(std::string_view model) {
  return absl::NotFoundError(absl::StrCat("there is no model '", model, "'"));
}

absl::Status NoFunction(std::string_view model, std::string_view function) {
  return absl::NotFoundError(absl::StrCat("model '", model, "' has no function '", function, "'"));
}

// The length prefix makes the result unique for each pair of names.
std::string CacheName(std::string_view model, std::string_view function) {
  return absl::StrCat(model.size(), ":", model, function);
}

// The cache never keeps a function that was built from an old definition, for two reasons. A change
// replaces the definitions before it removes what was built from them. And a build reads the
// definitions only after the cache has registered that build.
class CachingLibrary final : public FunctionLibrary {
 public:
  explicit CachingLibrary(std::shared_ptr<const Engine> engine)
      : engine_(std::move(engine)), ready_(engine_->options().max_kept_models) {}

  absl::Status Add(const std::string& model, const std::string& path) override {
    LARDER_ASSIGN_OR_RETURN(Entry read, ReadEntry(path));
    const std::scoped_lock lock(mutex_);
    if (models_.emplace(model, std::move(read)).second) return absl::OkStatus();
    return absl::AlreadyExistsError(absl::StrCat("there is a model '", model, "' already"));
  }

  absl::Status Replace(const std::string& model, const std::string& path) override {
    LARDER_ASSIGN_OR_RETURN(const Entry read, ReadEntry(path));
    return Change(model, std::nullopt, [&](Entries::iterator entry) {
      entry->second = read;
      return absl::OkStatus();
    });
  }

  absl::Status Remove(const std::string& model) override {
    return Change(model, std::nullopt, [&](Entries::iterator entry) {
      models_.erase(entry);
      return absl::OkStatus();
    });
  }

  absl::Status AddFunction(const std::string& model, const std::string& function,
                           const std::string& path) override {
    return Define(model, function, path, /*replaces=*/false);
  }

  absl::Status ReplaceFunction(const std::string& model, const std::string& function,
                               const std::string& path) override {
    return Define(model, function, path, /*replaces=*/true);
  }

  absl::Status RemoveFunction(const std::string& model, const std::string& function) override {
    return Change(model, function, [&](Entries::iterator entry) {
      auto& [definitions, config, removed] = entry->second;
      if (!definitions.functions().contains(function)) return NoFunction(model, function);
      definitions = definitions.Without(function);
      removed.insert(function);
      return absl::OkStatus();
    });
  }

  std::vector<std::string> Models() const override {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> names;
    for (const auto& [name, entry] : models_) names.push_back(name);
    return names;
  }

  absl::StatusOr<std::vector<std::string>> Functions(const std::string& model) const override {
    LARDER_ASSIGN_OR_RETURN(const Entry entry, Find(model));
    const Definitions::Names names = entry.definitions.functions();
    return std::vector<std::string>(names.begin(), names.end());
  }

  absl::StatusOr<std::shared_ptr<const Model>> Get(const std::string& model,
                                                   const LoadOptions& options,
                                                   LoadReport* report) override {
    return GetOrBuild({model, Definitions::kGraph, {}, options}, report);
  }

  absl::StatusOr<std::shared_ptr<const Model>> GetFunction(const std::string& model,
                                                           const std::string& function,
                                                           absl::Span<const TensorSpec> inputs,
                                                           const LoadOptions& options,
                                                           LoadReport* report) override {
    if (function == Definitions::kGraph) return NoFunction(model, function);
    return GetOrBuild({model, function, inputs, options}, report);
  }

 private:
  using Ready = FunctionCache<LoadedModel>;

  struct Entry {
    Definitions definitions;
    // Read together with the model, since a symbolic link may later lead to another version. A
    // failure matters only to callers who give no config of their own.
    absl::StatusOr<ModelConfig> config;
    // The removed functions. Calls of them would otherwise look like operators that Larder lacks.
    Definitions::Names removed;
  };
  using Entries = std::map<std::string, Entry>;

  struct Request {
    const std::string& model;
    std::string_view function;
    absl::Span<const TensorSpec> inputs;
    const LoadOptions& options;
  };

  static absl::StatusOr<Entry> ReadEntry(const std::string& path) {
    LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
    LARDER_ASSIGN_OR_RETURN(Definitions definitions, Definitions::Read(path));
    return Entry{std::move(definitions), FindModelConfig(file)};
  }

  absl::StatusOr<Entry> Find(const std::string& model) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = models_.find(model);
    if (entry == models_.end()) return NoModel(model);
    return entry->second;
  }

  // Applies `edit` under the lock. Then removes from the cache `function` and everything that calls
  // it or, without a `function`, everything of the model's.
  absl::Status Change(const std::string& model, std::optional<std::string_view> function,
                      absl::FunctionRef<absl::Status(Entries::iterator)> edit) {
    std::unique_lock lock(mutex_);
    const auto entry = models_.find(model);
    if (entry == models_.end()) return NoModel(model);
    const Definitions before = entry->second.definitions;
    LARDER_RETURN_IF_ERROR(edit(entry));
    lock.unlock();

    Definitions::Names callers = before.functions();
    callers.emplace(Definitions::kGraph);
    for (const std::string& caller : callers) {
      if (!function.has_value() || caller == function ||
          before.CalledBy(caller).contains(*function)) {
        ready_.Remove(CacheName(model, caller));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Define(const std::string& model, const std::string& function,
                      const std::string& path, bool replaces) {
    LARDER_ASSIGN_OR_RETURN(const Definitions source, Definitions::Read(path));
    return Change(model, function, [&](Entries::iterator entry) {
      auto& [definitions, config, removed] = entry->second;
      if (definitions.functions().contains(function) != replaces) {
        return replaces ? NoFunction(model, function)
                        : absl::AlreadyExistsError(absl::StrCat(
                              "model '", model, "' has a function '", function, "' already"));
      }
      absl::StatusOr<Definitions> changed = definitions.With(function, source);
      if (!changed.ok()) return Annotate(changed.status(), path);
      definitions = *std::move(changed);
      removed.erase(function);
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::shared_ptr<const Model>> GetOrBuild(const Request& request,
                                                          LoadReport* report) {
    LoadReport unwanted;
    LoadReport& filled = report == nullptr ? unwanted : *report;
    filled = {};
    if (!request.options.weights.empty()) return Build(request, filled);

    const auto build = [&]() -> absl::StatusOr<Ready::Built> {
      LARDER_ASSIGN_OR_RETURN(auto model, Build(request, filled));
      return Ready::Built{std::move(model)};
    };
    const std::string name = CacheName(request.model, request.function);
    const std::string options = LoadedModel::KeyOfOptions(request.options) + KeyOf(request.inputs);
    LARDER_ASSIGN_OR_RETURN(Ready::Result result,
                            ready_.GetOrBuild({name, engine_->properties().name, options}, build));
    filled.function_cache_hit = result.hit;
    return std::move(result.function);
  }

  absl::StatusOr<std::shared_ptr<const LoadedModel>> Build(const Request& request,
                                                           LoadReport& report) const {
    LARDER_ASSIGN_OR_RETURN(const Entry entry, Find(request.model));
    for (const std::string& called : entry.definitions.CalledBy(request.function)) {
      if (entry.removed.contains(called)) return NoFunction(request.model, called);
    }
    absl::StatusOr<graph::OnnxModel> model =
        request.function == Definitions::kGraph
            ? entry.definitions.GraphAsModel()
            : entry.definitions.FunctionAsModel(request.function, request.inputs);
    LoadOptions options = request.options;
    if (!options.config.has_value() && options.config_path.empty()) {
      // The config beside the file describes the main graph's tables, which a function cannot see.
      const absl::StatusOr<ModelConfig> config =
          request.function == Definitions::kGraph ? entry.config : ModelConfig();
      LARDER_RETURN_IF_ERROR(
          Annotate(config.status(), absl::StrCat("model '", request.model, "'")));
      options.config = *config;
    }
    auto loaded = model.ok() ? LoadedModel::Create(engine_, *std::move(model), options, report)
                             : model.status();
    if (loaded.ok()) return loaded;
    return Annotate(loaded.status(), absl::StrCat("model '", request.model, "'"));
  }

  const std::shared_ptr<const Engine> engine_;
  mutable std::mutex mutex_;
  Entries models_;
  Ready ready_;
};

}  // namespace

std::unique_ptr<FunctionLibrary> NewCachingLibrary(std::shared_ptr<const Engine> engine) {
  return std::make_unique<CachingLibrary>(std::move(engine));
}

}  // namespace larder
