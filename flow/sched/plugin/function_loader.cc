#include "flow/sched/plugin/function_loader.h"

#include <deque>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/sched/plugin/convert.h"
#include "flow/sched/plugin/loader.h"

namespace larder::sched {
namespace {

// The state behind one model handle of the C interface. Each request runs inside pop, on the
// scheduler's thread, which saves a switch of threads.
class FunctionModel {
 public:
  explicit FunctionModel(const DeviceFunctions& device)
      : device_(device),
        requests_{sizeof(requests_), device.physical_device, /*capacity=*/2,
                  [](void* self, const LarderMessage* request, LarderError* error) {
                    return ExportStatus(static_cast<FunctionModel*>(self)->Push(*request), *error);
                  }},
        responses_{sizeof(responses_), device.physical_device,
                   [](void* self, LarderMessage* response, LarderError* error) {
                     return ExportStatus(static_cast<FunctionModel*>(self)->Pop(*response), *error);
                   }} {}

  absl::Status Load(const LarderLoadRequest& request, LarderLoadedModel& loaded) {
    LARDER_ASSIGN_OR_RETURN(model_, device_.load(request));
    loaded.signature = signature_.emplace(model_.signature).get();
    loaded.requests = &requests_;
    loaded.responses = &responses_;
    return absl::OkStatus();
  }

  void Unload() { model_ = {}; }

 private:
  struct Pushed {
    TransactionId transaction = 0;
    uint64_t label = 0;
    std::vector<Tensor> inputs;
    std::function<bool()> is_abandoned;
  };

  absl::Status Push(const LarderMessage& request) {
    LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> inputs,
                            ImportTensors({request.tensors, request.tensor_count}, nullptr));
    std::unique_lock lock(mutex_);
    if (model_.prepare && !unanswered_.empty()) {
      lock.unlock();
      model_.prepare(inputs);
      lock.lock();
    }
    unanswered_.push_back({request.transaction, request.label, std::move(inputs),
                           [ask = request.is_abandoned, context = request.abandon_context] {
                             return ask(context) != 0;
                           }});
    return absl::OkStatus();
  }

  absl::Status Pop(LarderMessage& response) {
    std::unique_lock lock(mutex_);
    const Pushed request = std::move(unanswered_.front());
    lock.unlock();
    Response outputs = model_.run_until_abandoned
                           ? model_.run_until_abandoned(request.inputs, request.is_abandoned)
                           : model_.run(request.inputs);
    lock.lock();
    unanswered_.pop_front();
    lock.unlock();

    LARDER_RETURN_IF_ERROR(outputs.status());
    if (outputs->tensors.size() != response.tensor_count) {
      return absl::InternalError("the model's outputs are not those of its signature");
    }
    response.transaction = request.transaction;
    response.label = request.label;
    for (size_t i = 0; i < response.tensor_count; ++i)
      response.tensors[i] = ExportTensor(std::move(outputs->tensors[i]));
    notes_ = std::move(outputs->notes);
    exported_notes_ = ExportNotes(notes_);
    response.notes = exported_notes_.data();
    response.note_count = exported_notes_.size();
    return absl::OkStatus();
  }

  const DeviceFunctions& device_;
  const LarderRequestQueue requests_;
  const LarderResponseQueue responses_;
  ModelFunctions model_;
  std::optional<ExportedSignature> signature_;
  // The notes of the last pop, which must stay valid until the next pop.
  std::vector<Note> notes_;
  std::vector<LarderNote> exported_notes_;
  std::mutex mutex_;
  std::deque<Pushed> unanswered_;
};

LarderCode Initialize(void* context, const char* name, void** device, LarderError* error) {
  absl::StatusOr<DeviceFunctions> functions = (*static_cast<InitializeDevice*>(context))(name);
  if (!functions.ok()) return ExportStatus(functions.status(), *error);
  *device = new DeviceFunctions(*std::move(functions));
  return LARDER_OK;
}

LarderCode Create(void* device, void** handle, LarderError* /*error*/) {
  *handle = new FunctionModel(*static_cast<DeviceFunctions*>(device));
  return LARDER_OK;
}

LarderCode Load(void* handle, const LarderLoadRequest* request, LarderLoadedModel* model,
                LarderError* error) {
  return ExportStatus(static_cast<FunctionModel*>(handle)->Load(*request, *model), *error);
}

}  // namespace

std::shared_ptr<Loader> MakeFunctionLoader(InitializeDevice initialize) {
  auto context = std::make_shared<InitializeDevice>(std::move(initialize));
  const LarderLoader functions = {
      .struct_size = sizeof(functions),
      .version = LARDER_LOADER_VERSION,
      .context = context.get(),
      .initialize = Initialize,
      .create = Create,
      .load = Load,
      .unload = [](void* handle) { static_cast<FunctionModel*>(handle)->Unload(); },
      .destroy = [](void* handle) { delete static_cast<FunctionModel*>(handle); },
      .finalize = [](void* device) { delete static_cast<DeviceFunctions*>(device); }};
  return *Loader::FromFunctions(&functions, std::move(context));
}

}  // namespace larder::sched
