#include "flow/serve/infer_call.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"
#include "flow/model/score/tensor_matcher.h"
#include "flow/serve/protocol/memory_estimates.h"
#include "flow/serve/protocol/wire_tensor.h"
#include "flow/tensors.h"

namespace larder::serve {
namespace {

using sched::Clock;

absl::StatusOr<std::vector<Tensor>> InModelOrder(std::vector<NamedTensor> inputs,
                                                 const std::vector<TensorSpec>& specs,
                                                 const std::vector<TensorSpec>& optional) {
  std::vector<Tensor> ordered(specs.size());
  TensorMatcher matcher(specs, "input");
  for (NamedTensor& input : inputs) {
    const absl::StatusOr<size_t> taken = matcher.Take(input.name);
    if (!taken.ok() && std::ranges::count(optional, input.name, &TensorSpec::name) > 0) {
      return InInput(absl::InvalidArgumentError("the server uses only its default in the model"),
                     input.name);
    }
    LARDER_ASSIGN_OR_RETURN(const size_t position, taken);
    input.tensor = WithSignedKeys(specs[position], std::move(input.tensor));
    if (const DType type = specs[position].type; input.tensor.type() != type) {
      return InInput(
          absl::InvalidArgumentError(absl::StrCat("the model takes ", DatatypeName(type), ", not ",
                                                  DatatypeName(input.tensor.type()))),
          input.name);
    }
    ordered[position] = std::move(input.tensor);
  }
  LARDER_RETURN_IF_ERROR(matcher.CheckComplete());
  return ordered;
}

absl::StatusOr<sched::Deadline> DeadlineOf(const Parameters& parameters, Clock::time_point start) {
  constexpr std::chrono::microseconds kAsGoodAsNever = std::chrono::years(1);
  LARDER_ASSIGN_OR_RETURN(const int64_t* const value,
                          FindParameter<int64_t>(parameters, "timeout"));
  const std::chrono::microseconds timeout(value != nullptr ? *value : 0);
  if (timeout.count() < 0) return absl::InvalidArgumentError("the parameter 'timeout' is negative");
  return timeout.count() == 0 || timeout > kAsGoodAsNever ? sched::kNoDeadline : start + timeout;
}

// Turns notes into response parameters. A parameter's name includes the stage only if the notes
// come from several stages.
Parameters ParametersOf(const std::vector<sched::Note>& notes) {
  const bool has_several_stages = std::ranges::any_of(
      notes, [&](const sched::Note& note) { return note.stage != notes.front().stage; });
  Parameters parameters;
  for (const sched::Note& note : notes) {
    parameters.emplace(Printable(has_several_stages ? note.stage + "/" + note.name : note.name),
                       note.value);
  }
  return parameters;
}

int64_t CountNonFinite(const Tensor& tensor) {
  if (tensor.type() == DType::kFloat32) {
    return std::ranges::count_if(tensor.values<float>(), [](float x) { return !std::isfinite(x); });
  }
  if (!IsFloatingPoint(tensor.type())) return 0;
  const char* const bytes = static_cast<const char*>(tensor.data());
  int64_t count = 0;
  for (size_t at = 0, end = tensor.byte_size(); at < end; at += SizeOf(tensor.type())) {
    count += !std::isfinite(LoadNumber(tensor.type(), bytes + at));
  }
  return count;
}

}  // namespace

InferCall::InferCall(const ServerState& server_state, std::string_view transport)
    : server_state_(server_state), transport_(transport) {}

void InferCall::Start(std::string_view name, std::string_view version,
                      absl::StatusOr<InferRequest> request, sched::Deadline deadline,
                      const std::function<void()>& on_ready) {
  const std::scoped_lock lock(mutex_);
  deadline_ = deadline;
  const absl::StatusOr<ModelHandle> model = server_state_.repository.Find(name, version);
  if (model.ok()) model_ = *model;
  absl::Status refusal = request.status();
  refusal.Update(model.status());
  if (refusal.ok()) refusal = Submit(std::move(*request), on_ready);
  if (refusal.ok()) return;
  outcome_ = std::move(refusal);
  on_ready();
}

absl::Status InferCall::Submit(InferRequest request, const std::function<void()>& on_ready) {
  if (is_cancelled_) return absl::CancelledError("the request was cancelled");
  LARDER_RETURN_IF_ERROR(SelectOutputs(request));
  LARDER_ASSIGN_OR_RETURN(const sched::Deadline asked, DeadlineOf(request.parameters, start_));
  deadline_ = std::min(deadline_, asked);
  id_ = std::move(request.id);
  LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> inputs,
                          InModelOrder(std::move(request.inputs), model_->metadata.inputs,
                                       model_->service->signature().optional_inputs));
  if (model_->metadata.has_batch_axis && !inputs.empty() && !inputs.front().shape().empty())
    rows_ = inputs.front().shape().front();
  LARDER_ASSIGN_OR_RETURN(inputs, model_->tensors.ToModel(std::move(inputs)));
  LARDER_ASSIGN_OR_RETURN(transaction_, model_->service->pipeline().Submit(
                                            {.inputs = std::move(inputs), .deadline = deadline_},
                                            [this, on_ready](sched::Response response) {
                                              outcome_ = std::move(response);
                                              on_ready();
                                            }));
  return absl::OkStatus();
}

absl::Status InferCall::SelectOutputs(const InferRequest& request) {
  const std::vector<TensorSpec>& specs = model_->metadata.outputs;
  LARDER_ASSIGN_OR_RETURN(const bool* const all_binary,
                          FindParameter<bool>(request.parameters, "binary_data_output"));
  const bool binary_by_default = all_binary != nullptr && *all_binary;
  if (request.outputs.empty()) {
    for (size_t i = 0; i < specs.size(); ++i) selected_.push_back({i, binary_by_default});
  }
  TensorMatcher matcher(specs, "output");
  for (const auto& [name, parameters] : request.outputs) {
    // Ignoring either extension would silently give the client something that it did not ask for.
    for (const char* const extension : {"classification", "shared_memory_region"}) {
      if (!parameters.contains(extension)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("output ", Quoted(name), ": '", extension, "' is not supported"));
    }
    LARDER_ASSIGN_OR_RETURN(const size_t position, matcher.Take(name));
    LARDER_ASSIGN_OR_RETURN(const bool* const binary,
                            FindParameter<bool>(parameters, "binary_data"));
    selected_.push_back({position, binary != nullptr ? *binary : binary_by_default});
  }
  return absl::OkStatus();
}

void InferCall::Cancel() {
  const std::scoped_lock lock(mutex_);
  is_cancelled_ = true;
  if (model_ && transaction_) model_->service->pipeline().Cancel(*transaction_);
}

std::optional<int64_t> InferCall::OutputBytes() const {
  if (!outcome_.ok()) return std::nullopt;
  int64_t bytes = 0;
  for (const Tensor& output : outcome_->tensors) bytes += HeldBytes(output);
  return bytes;
}

absl::Status InferCall::Finish(absl::FunctionRef<absl::Status(const InferResponse&)> encode) {
  std::unique_lock lock(mutex_);
  const ModelHandle model = std::move(model_);
  lock.unlock();
  absl::Status status = outcome_.status();
  if (status.ok()) {
    const absl::StatusOr<InferResponse> response = Respond(*model);
    status = response.ok() ? encode(*response) : response.status();
  } else if (transaction_) {
    server_state_.repository.CheckDevicesAfter(status);
    status = ForClient(status);
  }
  const Clock::duration time = Clock::now() - start_;
  if (model) model->CountRequest(status.ok(), rows_, time);
  server_state_.metrics.CountRequest(model ? model->Label() : ModelLabel(), transport_,
                                     status.code(), std::chrono::duration<double>(time).count());
  return status;
}

absl::Status InferCall::ForClient(const absl::Status& model_error) const {
  if (absl::IsOutOfRange(model_error) || absl::IsNotFound(model_error)) {
    return absl::InvalidArgumentError(model_error.message());
  }
  // The client's deadline has not passed, so the timeout was a store's or a join's.
  if (absl::IsDeadlineExceeded(model_error) && Clock::now() < deadline_) {
    return absl::UnavailableError(model_error.message());
  }
  // The model's generation was dropped. A retry may succeed once another is published.
  if (absl::IsFailedPrecondition(model_error)) return absl::UnavailableError(model_error.message());
  // A store refused the server's credentials. The client's credentials are not at fault.
  if (absl::IsUnauthenticated(model_error) || absl::IsPermissionDenied(model_error)) {
    return absl::UnavailableError(model_error.message());
  }
  return model_error;
}

absl::StatusOr<std::vector<NamedTensor>> InferCall::SelectedOutputs(
    const ServedModel& model) const {
  std::vector<NamedTensor> outputs;
  for (const auto [position, binary] : selected_) {
    LARDER_ASSIGN_OR_RETURN(Tensor tensor, model.tensors.ToClient(position, outcome_->tensors));
    outputs.emplace_back(model.metadata.outputs[position].name, std::move(tensor), binary);
  }
  return outputs;
}

absl::StatusOr<InferResponse> InferCall::Respond(const ServedModel& model) const {
  InferResponse response = {.model_name = model.metadata.name,
                            .model_version = model.metadata.version,
                            .id = id_,
                            .parameters = ParametersOf(outcome_->notes)};
  LARDER_ASSIGN_OR_RETURN(response.outputs, SelectedOutputs(model));
  for (const NamedTensor& output : response.outputs) {
    if (const int64_t count = CountNonFinite(output.tensor); count > 0) {
      server_state_.metrics.CountNonFinite(model.Label(), output.name, count);
    }
  }
  return response;
}

}  // namespace larder::serve
