#include "flow/serve/triton/config.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/triton/model_config.pb.h"
#include "flow/text_format.h"

namespace larder::serve {
namespace {

// The scheduler's limits. A config that asks for more gets these, since only speed is at stake.
constexpr int64_t kMostMergedRows = 1 << 16;
constexpr int64_t kMostInstances = 64;
constexpr std::chrono::microseconds kLongestQueueDelay = std::chrono::days(1);

struct FieldUse {
  std::string_view name;
  bool is_used;
};

std::string FirstUsed(std::initializer_list<FieldUse> fields) {
  const auto* const used = std::ranges::find_if(fields, &FieldUse::is_used);
  return used == fields.end() ? "" : std::string(used->name);
}

// Returns the name of a field that changes what Triton answers and that Larder lacks, or nothing.
std::string UnsupportedField(const triton::ModelConfig& config) {
  const auto& inputs = config.input();
  const auto& outputs = config.output();
  const auto has_namespace = [](const triton::Ensemble::Step& step) {
    return !step.model_namespace().empty();
  };
  return FirstUsed({
      {"sequence_batching", config.has_sequence_batching()},
      {"batch_input", !config.batch_input().empty()},
      {"batch_output", !config.batch_output().empty()},
      {"cc_model_filenames", !config.cc_model_filenames().empty()},
      {"model_operations", config.has_model_operations()},
      {"model_repository_agents", config.has_model_repository_agents()},
      {"runtime", !config.runtime().empty()},
      {"decoupled", config.model_transaction_policy().decoupled()},
      {"model_namespace", std::ranges::any_of(config.ensemble_scheduling().step(), has_namespace)},
      {"allow_ragged_batch", std::ranges::any_of(inputs, &triton::Input::allow_ragged_batch)},
      {"is_shape_tensor", std::ranges::any_of(inputs, &triton::Input::is_shape_tensor) ||
                              std::ranges::any_of(outputs, &triton::Output::is_shape_tensor)},
      {"is_non_linear_format_io",
       std::ranges::any_of(inputs, &triton::Input::is_non_linear_format_io) ||
           std::ranges::any_of(outputs, &triton::Output::is_non_linear_format_io)},
  });
}

}  // namespace

TritonConfig::TritonConfig() : proto_(std::make_shared<triton::ModelConfig>()) {}

absl::StatusOr<TritonConfig> TritonConfig::Read(const std::string& path) {
  TritonConfig config;
  // A dangling link is an error, and must not be mistaken for a model with no config.
  std::error_code error;
  if (std::filesystem::symlink_status(path, error).type() == std::filesystem::file_type::not_found)
    return config;
  const absl::StatusOr<std::string> text = ReadTextFormatFile(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  auto parsed = std::make_shared<triton::ModelConfig>();
  LARDER_RETURN_IF_ERROR(
      Annotate(ParseForeignTextFormat(*text, *triton::Unread::descriptor(), *parsed), path));
  config.path_ = path;
  config.proto_ = std::move(parsed);
  return config;
}

absl::Status TritonConfig::Refuse(const std::string& cause) const {
  return absl::InvalidArgumentError(absl::StrCat(path_, ": ", cause));
}

absl::Status TritonConfig::CheckSupported() const {
  if (const std::string field = UnsupportedField(*proto_); !field.empty())
    return Refuse(absl::StrCat("'", field, "' is not supported, and could change the answers"));
  const bool is_ensemble = proto_->platform() == "ensemble";
  if (!is_ensemble && !proto_->platform().empty() && proto_->platform() != "onnxruntime_onnx") {
    return Refuse(absl::StrCat("the platform ", Quoted(proto_->platform()),
                               " is not supported, only 'onnxruntime_onnx' and 'ensemble'"));
  }
  if (!proto_->backend().empty() && proto_->backend() != "onnxruntime") {
    return Refuse(absl::StrCat("the backend ", Quoted(proto_->backend()),
                               " is not supported, only 'onnxruntime'"));
  }
  if (is_ensemble == proto_->ensemble_scheduling().step().empty())
    return Refuse("the platform 'ensemble' and steps in 'ensemble_scheduling' go together");
  if (proto_->max_batch_size() < 0) return Refuse("'max_batch_size' is negative");
  const std::filesystem::path file(model_file_name());
  if (file.is_absolute() || std::ranges::count(file, std::filesystem::path("..")) > 0)
    return Refuse("'default_model_filename' must lie inside the version's folder");
  return absl::OkStatus();
}

std::optional<VersionPolicy> TritonConfig::version_policy() const {
  const triton::VersionPolicy& stated = proto_->version_policy();
  if (stated.choice_case() == triton::VersionPolicy::CHOICE_NOT_SET) return std::nullopt;
  VersionPolicy policy;
  if (stated.has_latest()) policy.latest = std::max<uint32_t>(stated.latest().num_versions(), 1);
  if (stated.has_specific()) policy.specific.emplace();
  for (const int64_t version : stated.specific().versions())
    policy.specific->push_back(absl::StrCat(version));
  return policy;
}

const std::string& TritonConfig::model_file_name() const {
  return proto_->default_model_filename();
}

std::vector<StepModel> TritonConfig::steps() const {
  std::vector<StepModel> steps;
  for (const triton::Ensemble::Step& step : proto_->ensemble_scheduling().step()) {
    steps.push_back(
        {step.model_name(), step.model_version() == -1 ? "" : absl::StrCat(step.model_version())});
  }
  return steps;
}

sched::StageSpec TritonConfig::StageFor(const std::string& path,
                                        const sched::PipelineDefaults& defaults) const {
  sched::StageSpec stage = {
      .model = path, .replicas = defaults.replicas, .settings = {.batching = defaults.batching}};
  sched::Batching& batching = stage.settings.batching;
  if (proto_->has_dynamic_batching() && proto_->max_batch_size() > 0) {
    const triton::DynamicBatching& asked = proto_->dynamic_batching();
    // Triton stops waiting once it has a batch of the largest preferred size.
    const int64_t rows = asked.preferred_batch_size().empty()
                             ? proto_->max_batch_size()
                             : std::ranges::max(asked.preferred_batch_size());
    batching.max_rows = std::clamp<int64_t>(rows, 1, kMostMergedRows);
    batching.max_delay = std::chrono::microseconds(
        std::min<uint64_t>(asked.max_queue_delay_microseconds(), kLongestQueueDelay.count()));
  }
  if (proto_->max_batch_size() > 0)
    batching.max_rows = std::min<int64_t>(batching.max_rows, proto_->max_batch_size());
  int64_t instances = 0;
  for (const triton::InstanceGroup& group : proto_->instance_group())
    instances += group.passive() ? 0 : std::max(group.count(), 1);
  if (instances > 0) stage.replicas = static_cast<int>(std::min(instances, kMostInstances));
  return stage;
}

}  // namespace larder::serve
