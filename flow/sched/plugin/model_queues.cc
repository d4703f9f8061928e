#include "flow/sched/plugin/model_queues.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/sched/plugin/convert.h"

namespace larder::sched {

absl::StatusOr<ModelQueues::Functions> ModelQueues::FunctionsOf(const LarderLoadedModel& model) {
  const auto requests = ReadStruct(model.requests, &LarderRequestQueue::push);
  const auto responses = ReadStruct(model.responses, &LarderResponseQueue::pop);
  if (!requests || !responses || !requests->push || !responses->pop || requests->capacity < 1 ||
      requests->physical_device != responses->physical_device) {
    return absl::InternalError("the loader gave no whole pair of queues");
  }
  return Functions{*requests, *responses};
}

ModelQueues::ModelQueues(void* handle, const Functions& functions, std::vector<TensorSpec> outputs,
                         std::shared_ptr<void> library)
    : handle_(handle),
      requests_(functions.requests),
      responses_(functions.responses),
      outputs_(std::move(outputs)),
      library_(std::move(library)) {}

Response ModelQueues::Run(const Message& request, const std::function<bool()>& is_abandoned) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || in_flight_ < requests_.capacity; });
  if (closed_) return absl::UnavailableError("the model has been unloaded");
  ++in_flight_;
  lock.unlock();
  Response response = PushAndPop(request, is_abandoned);
  lock.lock();
  --in_flight_;
  changed_.notify_all();
  return response;
}

// Responses come in the order of the pushes, so each caller waits its turn to pop its own.
Response ModelQueues::PushAndPop(const Message& request,
                                 const std::function<bool()>& is_abandoned) {
  std::unique_lock pushing(push_mutex_);
  LARDER_RETURN_IF_ERROR(Push(request, is_abandoned));
  const int64_t turn = pushed_++;
  pushing.unlock();

  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return popped_ == turn; });
  lock.unlock();
  Response response = Pop(request.transaction);
  lock.lock();
  ++popped_;
  return response;
}

absl::Status ModelQueues::Push(const Message& request,
                               const std::function<bool()>& is_abandoned) const {
  std::vector<DLManagedTensorVersioned*> tensors;
  tensors.reserve(request.tensors.size());
  for (const Tensor& tensor : request.tensors) tensors.push_back(ExportTensor(tensor));
  const LarderMessage message = {.struct_size = sizeof(message),
                                 .transaction = request.transaction,
                                 .label = request.label,
                                 .tensors = tensors.data(),
                                 .tensor_count = tensors.size(),
                                 .is_abandoned = [](const void* context) -> int32_t {
                                   const auto& ask =
                                       *static_cast<const std::function<bool()>*>(context);
                                   return ask && ask();
                                 },
                                 .abandon_context = &is_abandoned};
  ErrorSlot error;
  return error.StatusFor(requests_.push(handle_, &message, error.get()));
}

Response ModelQueues::Pop(TransactionId transaction) const {
  std::vector<DLManagedTensorVersioned*> tensors(outputs_.size());
  LarderMessage message = {
      .struct_size = sizeof(message), .tensors = tensors.data(), .tensor_count = tensors.size()};
  ErrorSlot error;
  const LarderCode code = responses_.pop(handle_, &message, error.get());
  auto outputs = ImportTensors(tensors, library_);  // Also frees a failed call's tensors.
  LARDER_RETURN_IF_ERROR(error.StatusFor(code));
  LARDER_RETURN_IF_ERROR(outputs.status());
  if (message.transaction != transaction) {
    return absl::InternalError(absl::StrCat("the loader answered transaction ", message.transaction,
                                            " in place of ", transaction));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if ((*outputs)[i].type() == outputs_[i].type) continue;
    return absl::InternalError(absl::StrCat("the loader gave ", NameOf((*outputs)[i].type()),
                                            " for output '", outputs_[i].name, "', ",
                                            outputs_[i].TypeString()));
  }
  LARDER_ASSIGN_OR_RETURN(std::vector<Note> notes, ImportNotes(message));
  return Outputs{*std::move(outputs), std::move(notes)};
}

void ModelQueues::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return in_flight_ == 0; });
}

}  // namespace larder::sched
