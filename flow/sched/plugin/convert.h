// Converts tensors, notes (see flow/sched/message.h), statuses and signatures between their C++
// types and the C structs of loader_api.h. Export functions convert to C. Import functions convert
// to C++, and validate what a plug-in wrote.

#ifndef LARDER_FLOW_SCHED_PLUGIN_CONVERT_H_
#define LARDER_FLOW_SCHED_PLUGIN_CONVERT_H_

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/sched/message.h"
#include "flow/sched/plugin/loader_api.h"
#include "flow/signature.h"

namespace larder::sched {

// The result shares the tensor's memory. The receiver must call the deleter.
DLManagedTensorVersioned* ExportTensor(Tensor tensor);

// Takes ownership of every tensor that is not null, even on failure, and copies only strings.
// `library` is kept alive until the tensors' deleters have run. Internal if a tensor is null or
// breaks a rule of loader_api.h.
absl::StatusOr<std::vector<Tensor>> ImportTensors(
    absl::Span<DLManagedTensorVersioned* const> tensors, const std::shared_ptr<void>& library);

// The result points into `notes`.
std::vector<LarderNote> ExportNotes(absl::Span<const Note> notes);

// Internal if a note breaks a rule of loader_api.h.
absl::StatusOr<std::vector<Note>> ImportNotes(const LarderMessage& response);

// A LarderError for a plug-in's function to fill in, which can then be read as a status.
class ErrorSlot {
 public:
  ErrorSlot();

  LarderError* get() { return &error_; }
  absl::Status StatusFor(LarderCode code) const;

 private:
  LarderError error_;
};

LarderCode ExportStatus(const absl::Status& status, LarderError& error);

// A LarderSignature, together with all the memory that it points to.
class ExportedSignature {
 public:
  explicit ExportedSignature(Signature signature);
  ExportedSignature(const ExportedSignature&) = delete;
  ExportedSignature& operator=(const ExportedSignature&) = delete;

  const LarderSignature* get() const { return &exported_; }

 private:
  std::vector<LarderTensorSpec> Export(const std::vector<TensorSpec>& specs);

  const Signature signature_;
  std::deque<std::vector<int64_t>> sizes_;
  std::deque<std::vector<const char*>> axis_names_;
  std::deque<std::vector<uint8_t>> holds_ids_;
  const std::vector<LarderTensorSpec> inputs_;
  const std::vector<LarderTensorSpec> outputs_;
  std::vector<LarderBag> bags_;
  LarderSignature exported_;
};

// Internal if the signature breaks a rule of loader_api.h.
absl::StatusOr<Signature> ImportSignature(const LarderSignature* signature);

// Copies a struct that a plug-in wrote, with zeros for the fields that are newer than the plug-in.
// Returns nothing if `given` is null or ends before `oldest_last`, the last field of the struct's
// first revision.
template <typename Struct, typename Field>
std::optional<Struct> ReadStruct(const Struct* given, Field Struct::* oldest_last) {
  Struct copy = {};
  const auto least = static_cast<size_t>(reinterpret_cast<char*>(&(copy.*oldest_last) + 1) -
                                         reinterpret_cast<char*>(&copy));
  if (given == nullptr || given->struct_size < least) return std::nullopt;
  std::memcpy(&copy, given, std::min(given->struct_size, sizeof(copy)));
  return copy;
}

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_CONVERT_H_
