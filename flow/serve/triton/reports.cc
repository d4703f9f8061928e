#include "flow/serve/triton/reports.h"

#include <algorithm>
#include <vector>

#include "flow/serve/triton/data_types.h"
#include "flow/serve/triton/model_config.pb.h"
#include "flow/serve/triton/statistics.pb.h"
#include "flow/serve/triton/tensor_mapping.h"
#include "google/protobuf/json/json.h"

namespace larder::serve {
namespace {

// Triton's clients expect every field, under its name in the .proto file, and integers as numbers.
absl::StatusOr<std::string> AsJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string json;
  const absl::Status status = google::protobuf::json::MessageToJsonString(message, &json, options);
  if (!status.ok()) return absl::InternalError(status.message());
  return json;
}

// `List` is a config's inputs or outputs.
template <typename List>
void DescribeTensors(const std::vector<TensorSpec>& specs, bool is_batched, const List& stated,
                     List& described) {
  for (const TensorSpec& spec : specs) {
    auto& tensor = *described.Add();
    const auto listed =
        std::ranges::find_if(stated, [&](const auto& each) { return each.name() == spec.name; });
    if (listed != stated.end()) {
      tensor = *listed;
      continue;
    }
    tensor.set_name(spec.name);
    tensor.set_data_type(ConfigTypeOf(spec.type));
    const Shape shape = ShapeOf(spec);
    for (size_t axis = is_batched ? 1 : 0; axis < shape.size(); ++axis)
      tensor.add_dims(shape[axis]);
  }
}

void SetDuration(const ModelStatistics::Requests& requests,
                 triton::StatisticsResponse::Duration& duration) {
  duration.set_count(requests.count);
  duration.set_ns(requests.time.count());
}

}  // namespace

absl::StatusOr<std::string> EncodeModelConfig(const TritonConfig& config,
                                              const ModelMetadata& model, Encoding encoding) {
  const triton::ModelConfig& stated = config.proto();
  triton::ModelConfigResponse response;
  triton::ModelConfig& applied = *response.mutable_config();
  applied.set_name(model.name);
  applied.set_platform(model.platform == kOnnxPlatform ? "onnxruntime_onnx" : model.platform);
  applied.set_backend(stated.backend());
  applied.set_max_batch_size(stated.max_batch_size());
  applied.set_default_model_filename(stated.default_model_filename());
  const bool is_batched = stated.max_batch_size() > 0;
  DescribeTensors(model.inputs, is_batched, stated.input(), *applied.mutable_input());
  DescribeTensors(model.outputs, is_batched, stated.output(), *applied.mutable_output());
  *applied.mutable_model_warmup() = stated.model_warmup();
  if (stated.has_version_policy()) *applied.mutable_version_policy() = stated.version_policy();
  if (model.platform == kEnsemblePlatform)
    *applied.mutable_ensemble_scheduling()->mutable_step() = stated.ensemble_scheduling().step();
  if (model.platform == kOnnxPlatform) {
    for (const triton::InstanceGroup& group : stated.instance_group()) {
      if (!group.passive()) applied.add_instance_group()->set_count(std::max(group.count(), 1));
    }
    if (stated.has_dynamic_batching() && is_batched) {
      const triton::DynamicBatching& asked = stated.dynamic_batching();
      triton::DynamicBatching& batching = *applied.mutable_dynamic_batching();
      *batching.mutable_preferred_batch_size() = asked.preferred_batch_size();
      batching.set_max_queue_delay_microseconds(asked.max_queue_delay_microseconds());
    }
  }
  return encoding == Encoding::kJson ? AsJson(applied) : response.SerializeAsString();
}

absl::StatusOr<std::string> EncodeStatistics(absl::Span<const ModelStatistics> models,
                                             Encoding encoding) {
  triton::StatisticsResponse response;
  for (const ModelStatistics& model : models) {
    triton::StatisticsResponse::Model& entry = *response.add_model_stats();
    entry.set_name(model.name);
    entry.set_version(model.version);
    entry.set_last_inference(
        std::chrono::floor<std::chrono::milliseconds>(model.last_request.time_since_epoch())
            .count());
    entry.set_inference_count(model.rows);
    entry.set_execution_count(model.runs);
    triton::StatisticsResponse::Durations& durations = *entry.mutable_inference_stats();
    SetDuration(model.succeeded, *durations.mutable_success());
    SetDuration(model.failed, *durations.mutable_fail());
    SetDuration({model.requests_run, model.waiting}, *durations.mutable_queue());
    SetDuration({model.requests_run, model.merging}, *durations.mutable_compute_input());
    SetDuration({model.requests_run, model.running}, *durations.mutable_compute_infer());
    SetDuration({model.requests_run, model.splitting}, *durations.mutable_compute_output());
    // There is no response cache, but clients need these members to exist.
    SetDuration({}, *durations.mutable_cache_hit());
    SetDuration({}, *durations.mutable_cache_miss());
  }
  return encoding == Encoding::kJson ? AsJson(response) : response.SerializeAsString();
}

}  // namespace larder::serve
