#include "flow/sched/plugin/convert.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::sched {
namespace {

struct TypePair {
  DType type;
  uint8_t code;
  uint8_t bits;
};

constexpr auto kTypes = std::to_array<TypePair>({
    {DType::kFloat32, kDLFloat, 32},
    {DType::kInt64, kDLInt, 64},
    {DType::kInt32, kDLInt, 32},
    {DType::kFloat16, kDLFloat, 16},
    {DType::kFloat64, kDLFloat, 64},
    {DType::kBfloat16, kDLBfloat, 16},
    {DType::kInt8, kDLInt, 8},
    {DType::kInt16, kDLInt, 16},
    {DType::kUint8, kDLUInt, 8},
    {DType::kUint16, kDLUInt, 16},
    {DType::kUint32, kDLUInt, 32},
    {DType::kUint64, kDLUInt, 64},
    {DType::kBool, kDLBool, 8},
    {DType::kString, kDLOpaqueHandle, 8 * sizeof(LarderString)},
});

absl::Status Breach(std::string_view what) {
  return absl::InternalError(absl::StrCat("the loader gave ", what));
}

DLDataType ExportType(DType type) {
  const TypePair& pair = *std::ranges::find(kTypes, type, &TypePair::type);
  return {pair.code, pair.bits, 1};
}

absl::StatusOr<DType> ImportType(DLDataType type) {
  for (const TypePair& pair : kTypes) {
    if (pair.code == type.code && pair.bits == type.bits && type.lanes == 1) return pair.type;
  }
  return Breach(absl::StrCat("the unknown element type {", int{type.code}, ", ", int{type.bits},
                             ", ", type.lanes, "}"));
}

struct ExportedTensor {
  Tensor tensor;
  TensorView view;
  std::vector<LarderString> strings;
  DLManagedTensorVersioned managed;
};

bool HasGaps(const DLTensor& tensor, const TensorView& packed) {
  if (tensor.strides == nullptr) return false;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != packed.strides[axis]) return true;
  }
  return false;
}

absl::StatusOr<Tensor> CopyStrings(Shape shape, const LarderString* strings) {
  LARDER_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(DType::kString, std::move(shape)));
  for (int64_t i = 0; i < copy.element_count(); ++i) {
    if (strings[i].size > 0)
      static_cast<std::string*>(copy.data())[i].assign(strings[i].data, strings[i].size);
  }
  return copy;
}

absl::StatusOr<Tensor> ImportTensor(DLManagedTensorVersioned* managed,
                                    std::shared_ptr<void> library) {
  if (managed == nullptr) return Breach("too few tensors");
  std::shared_ptr<void> owner(managed,
                              [library = std::move(library)](DLManagedTensorVersioned* done) {
                                if (done->deleter != nullptr) done->deleter(done);
                              });
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    return Breach(absl::StrCat("a tensor of DLPack ", managed->version.major));
  }
  const DLTensor& tensor = managed->dl_tensor;
  if (tensor.device.device_type != kDLCPU && tensor.device.device_type != kDLCUDAHost) {
    return Breach("a tensor that is not in host memory");
  }
  LARDER_ASSIGN_OR_RETURN(const DType type, ImportType(tensor.dtype));
  const bool has_shape =
      tensor.ndim == 0 || (tensor.ndim > 0 && tensor.ndim <= kMaxRank && tensor.shape != nullptr);
  Shape shape(tensor.shape, tensor.shape + (has_shape ? tensor.ndim : 0));
  const absl::StatusOr<size_t> bytes = ByteSizeOf(type, shape);
  if (!has_shape || !bytes.ok()) return Breach("a tensor with no valid shape");
  if (*bytes == 0) return Tensor::Allocate(type, std::move(shape));
  if (tensor.data == nullptr) return Breach("a tensor with no data");
  void* const data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  if (HasGaps(tensor, TensorView::Contiguous(type, shape, data)) ||
      reinterpret_cast<uintptr_t>(data) % std::min(SizeOf(type), alignof(LarderString)) != 0) {
    return Breach("a tensor that is not row-major, aligned and without gaps");
  }
  if (type == DType::kString)
    return CopyStrings(std::move(shape), static_cast<LarderString*>(data));
  return Tensor::Borrow(type, std::move(shape), data, std::move(owner));
}

template <typename Struct, typename Field>
absl::StatusOr<std::vector<Struct>> ReadArray(const Struct* first, size_t count,
                                              Field Struct::* oldest_last) {
  constexpr size_t kMaxCount = 1 << 16;
  std::vector<Struct> elements;
  for (const Struct* next = first; elements.size() < count;) {
    const std::optional<Struct> element = ReadStruct(next, oldest_last);
    if (count > kMaxCount || !element.has_value()) return Breach("a list that is not valid");
    elements.push_back(*element);
    next = reinterpret_cast<const Struct*>(reinterpret_cast<const char*>(next) + next->struct_size);
  }
  return elements;
}

absl::StatusOr<std::vector<TensorSpec>> ImportSpecs(const LarderTensorSpec* first, size_t count) {
  LARDER_ASSIGN_OR_RETURN(const auto elements,
                          ReadArray(first, count, &LarderTensorSpec::holds_keys));
  std::vector<TensorSpec> specs;
  for (const LarderTensorSpec& given : elements) {
    if (given.name == nullptr || given.rank < 0 || given.rank > kMaxRank ||
        (given.rank > 0 && given.sizes == nullptr) || given.row_axis >= std::max(given.rank, 1) ||
        (given.holds_ids_count > 0 && given.holds_ids == nullptr)) {
      return Breach("an input or output with no name or no valid shape");
    }
    TensorSpec& spec = specs.emplace_back(given.name);
    LARDER_ASSIGN_OR_RETURN(spec.type, ImportType(given.type));
    spec.holds_keys = given.holds_keys != 0 && spec.type == DType::kInt64;
    spec.any_rank = given.any_rank != 0;
    spec.row_axis = given.row_axis < 0 ? std::nullopt : std::optional<int>(given.row_axis);
    spec.holds_ids.assign(given.holds_ids, given.holds_ids + given.holds_ids_count);
    for (int i = 0; i < given.rank; ++i) {
      AxisSpec& axis = spec.axes.emplace_back();
      if (given.sizes[i] >= 0) axis.size = given.sizes[i];
      if (given.axis_names != nullptr && given.axis_names[i] != nullptr)
        axis.name = given.axis_names[i];
    }
  }
  return specs;
}

}  // namespace

DLManagedTensorVersioned* ExportTensor(Tensor tensor) {
  auto* exported = new ExportedTensor{.tensor = std::move(tensor)};
  TensorView& view = exported->view = exported->tensor.view();
  if (view.type == DType::kString) {
    for (const std::string& text :
         absl::MakeConstSpan(static_cast<std::string*>(view.data), view.element_count())) {
      exported->strings.push_back({text.data(), text.size()});
    }
    view.data = exported->strings.data();
  }
  exported->managed = {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                       .manager_ctx = exported,
                       .deleter =
                           [](DLManagedTensorVersioned* self) {
                             delete static_cast<ExportedTensor*>(self->manager_ctx);
                           },
                       .flags = DLPACK_FLAG_BITMASK_READ_ONLY,
                       .dl_tensor = {.data = view.data,
                                     .device = {kDLCPU, 0},
                                     .ndim = view.rank,
                                     .dtype = ExportType(view.type),
                                     .shape = view.sizes.data(),
                                     .strides = view.strides.data()}};
  return &exported->managed;
}

absl::StatusOr<std::vector<Tensor>> ImportTensors(
    absl::Span<DLManagedTensorVersioned* const> tensors, const std::shared_ptr<void>& library) {
  absl::Status status;
  std::vector<Tensor> imported;
  imported.reserve(tensors.size());
  for (DLManagedTensorVersioned* const managed : tensors) {
    absl::StatusOr<Tensor> tensor = ImportTensor(managed, library);
    status.Update(tensor.status());
    if (tensor.ok()) imported.push_back(*std::move(tensor));
  }
  if (!status.ok()) return status;
  return imported;
}

std::vector<LarderNote> ExportNotes(absl::Span<const Note> notes) {
  std::vector<LarderNote> exported;
  for (const Note& note : notes)
    exported.push_back({sizeof(LarderNote), note.name.c_str(), note.value});
  return exported;
}

absl::StatusOr<std::vector<Note>> ImportNotes(const LarderMessage& response) {
  LARDER_ASSIGN_OR_RETURN(const auto given,
                          ReadArray(response.notes, response.note_count, &LarderNote::value));
  std::vector<Note> notes;
  for (const LarderNote& note : given) {
    const std::string_view name = note.name == nullptr ? "" : note.name;
    if (name.empty() || std::ranges::count(notes, name, &Note::name) > 0) {
      return Breach("a note with no name of its own");
    }
    notes.push_back({.name = note.name, .value = note.value});
  }
  return notes;
}

ErrorSlot::ErrorSlot() {
  error_.struct_size = sizeof(error_);
  error_.row = -1;
  error_.message[0] = '\0';
}

absl::Status ErrorSlot::StatusFor(LarderCode code) const {
  if (code == LARDER_OK) return absl::OkStatus();
  const std::string_view message(error_.message, strnlen(error_.message, sizeof(error_.message)));
  const bool is_known = code > 0 && code <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  absl::Status status(
      is_known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown,
      message.empty() ? absl::StrCat("the loader failed with code ", code) : message);
  return error_.row < 0 ? status : BlameRow(std::move(status), error_.row);
}

LarderCode ExportStatus(const absl::Status& status, LarderError& error) {
  if (status.ok()) return LARDER_OK;
  error.row = BlamedRow(status).value_or(-1);
  error.message[status.message().copy(error.message, sizeof(error.message) - 1)] = '\0';
  return status.raw_code();
}

ExportedSignature::ExportedSignature(Signature signature)
    : signature_(std::move(signature)),
      inputs_(Export(signature_.inputs)),
      outputs_(Export(signature_.outputs)) {
  for (const BagSpec& bag : signature_.bags)
    bags_.push_back(
        {sizeof(LarderBag), bag.offsets, bag.values, bag.has_end, bag.holds_lengths, bag.line});
  exported_ = {.struct_size = sizeof(exported_),
               .inputs = inputs_.data(),
               .input_count = inputs_.size(),
               .outputs = outputs_.data(),
               .output_count = outputs_.size(),
               .bags = bags_.data(),
               .bag_count = bags_.size(),
               .independent_rows = signature_.independent_rows,
               .splittable_rows = signature_.splittable_rows,
               .squeezes_one_row = signature_.squeezes_one_row};
}

std::vector<LarderTensorSpec> ExportedSignature::Export(const std::vector<TensorSpec>& specs) {
  std::vector<LarderTensorSpec> exported;
  for (const TensorSpec& spec : specs) {
    std::vector<int64_t>& sizes = sizes_.emplace_back();
    std::vector<const char*>& names = axis_names_.emplace_back();
    for (const AxisSpec& axis : spec.axes) {
      sizes.push_back(axis.size.value_or(-1));
      names.push_back(axis.name.c_str());
    }
    const std::vector<uint8_t>& ids =
        holds_ids_.emplace_back(spec.holds_ids.begin(), spec.holds_ids.end());
    exported.push_back({sizeof(LarderTensorSpec), spec.name.c_str(), ExportType(spec.type),
                        static_cast<int32_t>(sizes.size()), sizes.data(), names.data(),
                        spec.holds_keys, spec.any_rank, spec.row_axis.value_or(-1), ids.data(),
                        ids.size()});
  }
  return exported;
}

absl::StatusOr<Signature> ImportSignature(const LarderSignature* given) {
  const auto signature = ReadStruct(given, &LarderSignature::independent_rows);
  if (!signature.has_value()) return Breach("no whole signature");
  Signature imported{.independent_rows = signature->independent_rows != 0,
                     .splittable_rows = signature->splittable_rows != 0,
                     .squeezes_one_row = signature->squeezes_one_row != 0};
  LARDER_ASSIGN_OR_RETURN(imported.inputs, ImportSpecs(signature->inputs, signature->input_count));
  LARDER_ASSIGN_OR_RETURN(imported.outputs,
                          ImportSpecs(signature->outputs, signature->output_count));
  LARDER_ASSIGN_OR_RETURN(const auto bags,
                          ReadArray(signature->bags, signature->bag_count, &LarderBag::has_end));
  const auto is_input = [&](int32_t position) {
    return position >= 0 && position < std::ssize(imported.inputs);
  };
  for (const LarderBag& bag : bags) {
    if (!is_input(bag.offsets) || !is_input(bag.values)) return Breach("a bag of no inputs");
    imported.bags.push_back({bag.offsets, bag.values, bag.has_end != 0, bag.holds_lengths != 0,
                             static_cast<int>(bag.line)});
  }
  for (const BagSpec& bag : imported.bags) {
    if (!HasWholeOffsets(imported, bag))
      return Breach("lengths or stacked offsets that misfit their bags");
  }
  return imported;
}

}  // namespace larder::sched
