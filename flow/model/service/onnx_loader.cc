#include "flow/model/service/onnx_loader.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/system.h"
#include "flow/program/executor/memory_need.h"

namespace larder {
namespace {

// "sim" and "sim:0" are one device, and must have one budget.
std::string WithOrdinal(const std::string& device) {
  return device.find_first_of(":,") == std::string::npos ? device + ":0" : device;
}

// For a group, returns the first device's ordinal.
int OrdinalOf(const std::string& device) {
  const size_t end_of_kind = device.find_first_of(":,");
  return end_of_kind == std::string::npos ? 0 : std::atoi(&device[end_of_kind + 1]);
}

std::vector<std::string> NoteNamesOf(const Model& model) {
  const std::vector<GenerationReport> generations = model.Generations();
  if (generations.size() == 1) return {"generation"};
  std::vector<std::string> names;
  for (const GenerationReport& generation : generations)
    names.push_back(generation.tables.front() + "/generation");
  return names;
}

sched::Response RunAndNote(const Model& model, absl::Span<const Tensor> inputs,
                           const std::vector<std::string>& note_names,
                           std::function<bool()> is_abandoned) {
  std::vector<int64_t> generations;
  absl::StatusOr<std::vector<Tensor>> tensors =
      model.Run(inputs, {.generations = &generations, .should_stop = std::move(is_abandoned)});
  // A request that can never fit is at fault itself, and trying it again later cannot help.
  if (program::RefusedNeed(tensors.status()).has_value())
    return absl::InvalidArgumentError(tensors.status().message());
  sched::Outputs outputs;
  LARDER_ASSIGN_OR_RETURN(outputs.tensors, std::move(tensors));
  for (size_t i = 0; i < note_names.size(); ++i)
    outputs.notes.push_back({.name = note_names[i], .value = generations[i]});
  return outputs;
}

}  // namespace

// Registers one replica for as long as it lives. When a file's last replica is destroyed, the
// runtime unloads the model, which frees its tables' memory.
class OnnxLoader::Registration {
 public:
  Registration(OnnxLoader& owner, Runtime& runtime, const LarderLoadRequest& request, Loaded loaded)
      : owner_(owner),
        runtime_(runtime),
        id_(request.model_id),
        path_(request.model),
        loaded_(std::move(loaded)) {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.loaded_[id_] = this;
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  ~Registration() {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.loaded_.erase(id_);
    const auto shares_file = [&](const auto& other) {
      return &other.second->runtime_ == &runtime_ && other.second->path_ == path_;
    };
    if (std::ranges::none_of(owner_.loaded_, shares_file)) runtime_.Unload(path_);
  }

  const Loaded& loaded() const { return loaded_; }

 private:
  OnnxLoader& owner_;
  Runtime& runtime_;
  const uint64_t id_;
  const std::string path_;
  const Loaded loaded_;
};

absl::StatusOr<std::shared_ptr<OnnxLoader>> OnnxLoader::Create(
    RuntimeOptions runtime, LoadOptions load, const std::set<std::string>& devices) {
  auto loader = std::make_shared<OnnxLoader>();
  if (runtime.pool == nullptr) {
    loader->own_pool_ =
        std::make_unique<ThreadPool>(runtime.threads > 0 ? runtime.threads : UsableCores());
    runtime.pool = loader->own_pool_.get();
  }
  std::set<std::string> distinct;
  for (const std::string& device : devices)
    distinct.insert(WithOrdinal(device.empty() ? runtime.device : device));
  loader->shares_ = CacheShares(std::ssize(distinct));
  loader->runtime_options_ = std::move(runtime);
  loader->load_options_ = std::move(load);
  if (devices.contains(""))
    LARDER_RETURN_IF_ERROR(loader->RuntimeFor(loader->runtime_options_.device).status());
  return loader;
}

std::shared_ptr<sched::Loader> OnnxLoader::NewLoader() {
  return sched::MakeFunctionLoader(
      [self = shared_from_this()](const std::string& device) { return self->Initialize(device); });
}

OnnxLoader::Loaded OnnxLoader::Find(uint64_t model_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = loaded_.find(model_id);
  return found == loaded_.end() ? Loaded() : found->second->loaded();
}

absl::StatusOr<sched::DeviceFunctions> OnnxLoader::Initialize(std::string device) {
  if (device.empty()) device = runtime_options_.device;
  LARDER_ASSIGN_OR_RETURN(Runtime* const runtime, RuntimeFor(device));
  return sched::DeviceFunctions{.physical_device = OrdinalOf(device),
                                .load = [this, runtime](const LarderLoadRequest& request) {
                                  return Load(*runtime, request);
                                }};
}

absl::StatusOr<Runtime*> OnnxLoader::RuntimeFor(const std::string& device) {
  const std::scoped_lock lock(mutex_);
  const std::string key = WithOrdinal(device);
  if (!runtimes_.contains(key)) {
    RuntimeOptions options = runtime_options_;
    options.device = device;
    LARDER_RETURN_IF_ERROR(shares_.Apply(/*taken=*/std::ssize(runtimes_), options));
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Runtime> runtime, Runtime::Create(std::move(options)));
    runtimes_[key] = std::move(runtime);
  }
  return runtimes_[key].get();
}

absl::StatusOr<sched::ModelFunctions> OnnxLoader::Load(Runtime& runtime,
                                                       const LarderLoadRequest& request) {
  if (request.option_count > 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("an ONNX model takes no option '", request.options[0].key, "'"));
  }
  Loaded loaded;
  LARDER_ASSIGN_OR_RETURN(loaded.model, runtime.Load(request.model, load_options_, &loaded.report));
  const Model& model = *loaded.model;
  const auto registration =
      std::make_shared<Registration>(*this, runtime, request, std::move(loaded));
  sched::ModelFunctions functions = {
      .signature = model.signature(),
      .run_until_abandoned = [registration, &model, note_names = NoteNamesOf(model)](
                                 absl::Span<const Tensor> inputs,
                                 std::function<bool()> is_abandoned) {
        return RunAndNote(model, inputs, note_names, std::move(is_abandoned));
      }};
  if (std::ranges::any_of(model.Tables(), &TableReport::cached)) {
    functions.prepare = [&model](absl::Span<const Tensor> inputs) { model.Prefetch(inputs); };
  }
  return functions;
}

}  // namespace larder
