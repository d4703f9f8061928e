#include "flow/model/service/service.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/service/device_watch.h"
#include "flow/model/service/onnx_loader.h"
#include "flow/sched/pipeline_file.h"
#include "flow/sched/plugin/loaders.h"
#include "flow/sched/stage_errors.h"
#include "flow/tensors.h"

namespace larder {
namespace {

// An ONNX model in a pipeline. Replicas on one device count once.
struct StageModel {
  std::string Qualify(const std::string& table) const {
    return stage.empty() ? table : absl::StrCat(stage, "/", table);
  }

  std::string stage;
  OnnxLoader::Loaded loaded;
  // Whether the stage has the same model on an earlier device.
  bool is_copy = false;
};

class PipelineService final : public Service {
 public:
  PipelineService(std::shared_ptr<OnnxLoader> onnx, std::unique_ptr<sched::Pipeline> pipeline)
      : onnx_(std::move(onnx)), pipeline_(std::move(pipeline)), signature_(pipeline_->signature()) {
    std::set<const Model*> seen;
    for (const sched::StageStats& stage : pipeline_->stats().stages) {
      for (const sched::ReplicaStats& replica : stage.replicas) {
        OnnxLoader::Loaded loaded = onnx_->Find(replica.model_id);
        if (loaded.model == nullptr || !seen.insert(loaded.model.get()).second) continue;
        const bool is_copy = !stage_models_.empty() && stage_models_.back().stage == stage.name;
        for (const TensorSpec& optional : loaded.model->signature().optional_inputs) {
          if (std::ranges::count(signature_.inputs, optional.name, &TensorSpec::name) == 0)
            signature_.optional_inputs.push_back(optional);
        }
        stage_models_.push_back({stage.name, std::move(loaded), is_copy});
      }
    }
  }

  sched::Pipeline& pipeline() const override { return *pipeline_; }
  const Signature& signature() const override { return signature_; }

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          const RunOptions& options) const override {
    // The inputs are copied, because the caller's tensors may be borrowed, and after one branch has
    // failed another branch may still be reading them.
    sched::Request request;
    for (const Tensor& input : inputs) {
      LARDER_ASSIGN_OR_RETURN(request.inputs.emplace_back(), Copy(input));
    }
    sched::Response response = pipeline_->Call(std::move(request));
    if (response.ok()) {
      if (options.generations != nullptr) *options.generations = GenerationsIn(response->notes);
      return std::move(response->tensors);
    }
    if (options.first_row == 0 || !BlamedRow(response.status()).has_value())
      return response.status();
    return Annotate(response.status(),
                    absl::StrCat("in the batch that starts at row ", options.first_row));
  }

  // Only a stage knows its own inputs, so each stage prefetches for the requests in its queue.
  void Prefetch(absl::Span<const Tensor> /*inputs*/) const override {}

  absl::Status VisitIds(absl::Span<const Tensor> /*inputs*/, IdVisitor /*visit*/,
                        const RunOptions& /*options*/) const override {
    return absl::UnimplementedError("a pipeline cannot list the ids of its stages");
  }

  absl::StatusOr<std::shared_ptr<const Model>> WithInputs(
      const std::map<std::string, int>& ranks) const override {
    for (const auto& [name, rank] : ranks) {
      if (std::ranges::count(signature_.inputs, name, &TensorSpec::name) > 0) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("input '", name, "' is not among those that the pipeline's queues carry"));
    }
    return std::shared_ptr<const Model>(std::shared_ptr<void>(), this);
  }

  // Every model is refreshed, even if one fails. FailedPrecondition takes priority over other
  // failures, because it tells the caller to load the pipeline again.
  absl::StatusOr<bool> Refresh() const override {
    bool any_moved = false;
    absl::Status failure;
    for (const StageModel& each : stage_models_) {
      const absl::StatusOr<bool> moved = each.loaded.model->Refresh();
      any_moved |= moved.value_or(false);
      if (failure.ok() || absl::IsFailedPrecondition(moved.status()))
        failure = sched::BlameStage(moved.status(), each.stage);
    }
    LARDER_RETURN_IF_ERROR(failure);
    return any_moved;
  }

  // A model that has lost its generation says so before it looks at its inputs, so a run without
  // inputs finds that error and does no work.
  absl::Status CheckGenerations() const override {
    for (const StageModel& each : stage_models_) {
      const absl::Status status = each.loaded.model->Run({}).status();
      if (!absl::IsInvalidArgument(status))
        LARDER_RETURN_IF_ERROR(sched::BlameStage(status, each.stage));
    }
    return absl::OkStatus();
  }

  // A stage's copies on several devices see the same traffic, so they share the first copy's ids.
  HotIds CollectHotIds() const override {
    HotIds ids;
    for (const StageModel& each : stage_models_) {
      if (!each.is_copy) ids.Add(each.Qualify(""), each.loaded.model->CollectHotIds());
    }
    ids.KeepMostUsed(HotIds::kMaxIds);
    return ids;
  }

  int64_t Warm(const HotIds& ids) const override {
    int64_t count = 0;
    for (const StageModel& each : stage_models_) {
      const int64_t suitable = each.loaded.model->Warm(ids.Under(each.Qualify("")));
      if (!each.is_copy) count += suitable;
    }
    return count;
  }

  void WaitUntilWarm() const override {
    for (const StageModel& each : stage_models_) each.loaded.model->WaitUntilWarm();
  }

  std::vector<GenerationReport> Generations() const override {
    std::vector<GenerationReport> generations;
    for (const StageModel& each : stage_models_) {
      if (each.is_copy) continue;
      for (GenerationReport& generation : each.loaded.model->Generations()) {
        for (std::string& table : generation.tables) table = each.Qualify(table);
        generations.push_back(std::move(generation));
      }
    }
    return generations;
  }

  std::vector<TableReport> Tables() const override {
    std::vector<TableReport> tables;
    for (const StageModel& each : stage_models_) {
      const bool has_copies = std::ranges::count(stage_models_, each.stage, &StageModel::stage) > 1;
      for (TableReport& table : each.loaded.model->Tables()) {
        if (has_copies)
          absl::StrAppend(&table.name, "@", each.loaded.model->Devices().front().name);
        table.name = each.Qualify(table.name);
        tables.push_back(std::move(table));
      }
    }
    return tables;
  }

  std::vector<UnbudgetedWeight> UnbudgetedWeights() const override {
    std::vector<UnbudgetedWeight> weights;
    for (const StageModel& each : stage_models_) {
      if (each.is_copy) continue;
      for (UnbudgetedWeight& weight : each.loaded.model->UnbudgetedWeights()) {
        weight.name = each.Qualify(weight.name);
        weights.push_back(std::move(weight));
      }
    }
    return weights;
  }

  std::vector<std::string> FallbackOperators() const override {
    std::set<std::string> operators;
    for (const StageModel& each : stage_models_) {
      for (std::string& name : each.loaded.model->FallbackOperators())
        operators.insert(std::move(name));
    }
    return {operators.begin(), operators.end()};
  }

  std::string DescribeProgram() const override {
    std::string text;
    for (const StageModel& each : stage_models_) {
      if (!each.stage.empty())
        absl::StrAppend(&text, text.empty() ? "" : "\n", "Stage ", each.stage, "\n");
      absl::StrAppend(&text, each.loaded.model->DescribeProgram());
    }
    return text;
  }

  std::vector<DeviceReport> Devices() const override {
    std::vector<DeviceReport> devices;
    for (const StageModel& each : stage_models_) {
      for (DeviceReport& device : each.loaded.model->Devices()) {
        if (std::ranges::count(devices, device.name, &DeviceReport::name) == 0)
          devices.push_back(std::move(device));
      }
    }
    return devices;
  }

  std::string RowDependence() const override {
    if (signature().independent_rows) return "";
    for (const StageModel& each : stage_models_) {
      const std::string cause = each.loaded.model->RowDependence();
      if (!cause.empty()) return each.stage.empty() ? cause : absl::StrCat(each.stage, ": ", cause);
    }
    return "a plug-in makes no such promise, a stage makes another's bags, or one of several "
           "stages has an input whose first axis does not count rows";
  }

  LoadReport Report() const {
    LoadReport all;
    for (const StageModel& each : stage_models_) {
      const LoadReport& report = each.loaded.report;
      if (&each == &stage_models_.front() || all.function_cache_hit ||
          report.compile_cache == CacheOutcome::kMiss)
        all = report;
    }
    return all;
  }

 private:
  static absl::StatusOr<Tensor> Copy(const Tensor& tensor) {
    LARDER_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(tensor.type(), tensor.shape()));
    CopyElements(tensor, copy.data());
    return copy;
  }

  // In the order of Generations().
  std::vector<int64_t> GenerationsIn(const std::vector<sched::Note>& notes) const {
    std::vector<int64_t> numbers;
    for (const StageModel& each : stage_models_) {
      if (each.is_copy) continue;
      for (const sched::Note& note : notes) {
        if (note.stage == each.stage) numbers.push_back(note.value);
      }
    }
    return numbers;
  }

  const std::shared_ptr<OnnxLoader> onnx_;  // Owns the threads that the models run on.
  std::vector<StageModel> stage_models_;
  const std::unique_ptr<sched::Pipeline> pipeline_;
  Signature signature_;
};

// Adds the devices on which the pipeline runs ONNX models. An empty name is the default device.
void AddDevicesOf(const sched::PipelineSpec& spec, std::set<std::string>& devices) {
  for (const sched::StageSpec& stage : spec.stages) {
    if (!stage.loader.empty()) continue;
    devices.insert(stage.devices.begin(), stage.devices.end());
    if (stage.devices.empty()) devices.insert("");
  }
}

class PipelineHost final : public ServiceHost {
 public:
  explicit PipelineHost(ServiceOptions options)
      : options_(std::move(options)),
        defaults_{options_.batching, options_.replicas, options_.max_in_flight} {
    for (Backend& backend : options_.runtime.backends) backend = watch_->Watch(std::move(backend));
    if (options_.runtime.work_memory == nullptr)
      options_.runtime.work_memory = std::make_shared<MemoryBudget>(DefaultWorkMemory());
  }

  // Makes new runtimes, with a share of the caches for each of `devices`. No model may be loaded.
  absl::Status OpenRuntimes(const std::set<std::string>& devices) {
    // The devices are closed first, since closing a device that is open twice could reset it.
    loaders_.reset();
    onnx_.reset();
    LARDER_ASSIGN_OR_RETURN(onnx_, OnnxLoader::Create(options_.runtime, options_.load, devices));
    loaders_.emplace(onnx_->NewLoader());
    shared_among_ = devices;
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Service>> Load(const std::string& path,
                                                LoadReport* report) override {
    LARDER_ASSIGN_OR_RETURN(sched::PipelineSpec spec, SpecOf(path));
    absl::StatusOr<std::unique_ptr<Service>> service = LoadPipeline(std::move(spec), report);
    if (!service.ok() && IsPipelineFile(path)) return Annotate(service.status(), path);
    return service;
  }

  absl::StatusOr<std::unique_ptr<Service>> LoadPipeline(sched::PipelineSpec spec,
                                                        LoadReport* report) override {
    if (IsForOneModel(options_.load) &&
        std::ranges::count(spec.stages, "", &sched::StageSpec::loader) > 1) {
      return absl::InvalidArgumentError(
          "one generation or config cannot serve several ONNX models; give each its own "
          "larder.txtpb");
    }
    // Loads run one at a time until the shares are fixed, because each may replace the runtimes.
    std::unique_lock lock(mutex_);
    if (are_shares_fixed_) {
      lock.unlock();
    } else {
      std::set<std::string> devices = expected_devices_;
      AddDevicesOf(spec, devices);
      if (onnx_ == nullptr || devices != shared_among_)
        LARDER_RETURN_IF_ERROR(OpenRuntimes(devices));
    }
    LARDER_ASSIGN_OR_RETURN(auto pipeline, sched::Pipeline::Create(std::move(spec), *loaders_));
    if (lock.owns_lock()) are_shares_fixed_ = true;
    auto service = std::make_unique<PipelineService>(onnx_, std::move(pipeline));
    if (report != nullptr) *report = service->Report();
    return service;
  }

  const sched::PipelineDefaults& defaults() const override { return defaults_; }
  MemoryBudget& work_memory() const override { return *options_.runtime.work_memory; }

  void ExpectFiles(absl::Span<const std::string> paths) override {
    const std::scoped_lock lock(mutex_);
    for (const std::string& path : paths) {
      if (const auto spec = SpecOf(path); spec.ok()) AddDevicesOf(*spec, expected_devices_);
    }
  }

  absl::Status CheckDevices() const override { return watch_->Check(); }

 private:
  absl::StatusOr<sched::PipelineSpec> SpecOf(const std::string& path) const {
    if (IsPipelineFile(path)) return sched::ReadPipelineFile(path, defaults_);
    return sched::PipelineSpec{.stages = {{.model = path,
                                           .replicas = defaults_.replicas,
                                           .settings = {.batching = defaults_.batching}}},
                               .max_in_flight = defaults_.max_in_flight};
  }

  const std::shared_ptr<DeviceWatch> watch_ = std::make_shared<DeviceWatch>();
  ServiceOptions options_;
  const sched::PipelineDefaults defaults_;
  // Guards the members below. `onnx_` and `loaders_` do not change once the shares are fixed.
  std::mutex mutex_;
  std::set<std::string> expected_devices_;
  std::set<std::string> shared_among_;
  bool are_shares_fixed_ = false;
  std::shared_ptr<OnnxLoader> onnx_;
  std::optional<sched::Loaders> loaders_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ServiceHost>> ServiceHost::Create(ServiceOptions options) {
  auto host = std::make_unique<PipelineHost>(std::move(options));
  LARDER_RETURN_IF_ERROR(host->OpenRuntimes({""}));
  return host;
}

absl::StatusOr<std::shared_ptr<const Model>> LoadModelOrPipeline(const std::string& path,
                                                                 const RuntimeOptions& options,
                                                                 const LoadOptions& load,
                                                                 LoadReport* report) {
  if (IsPipelineFile(path)) {
    LARDER_ASSIGN_OR_RETURN(const auto host, ServiceHost::Create({options, load}));
    return host->Load(path, report);
  }
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(options));
  return runtime->Load(path, load, report);
}

}  // namespace larder
