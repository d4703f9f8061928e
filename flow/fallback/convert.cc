#include "flow/fallback/convert.h"

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace larder::fallback {
namespace {

using Kind = ValueType::Container::Kind;

absl::Span<std::string> StringsOf(const Tensor& tensor) {
  return {static_cast<std::string*>(tensor.data()), static_cast<size_t>(tensor.element_count())};
}

absl::StatusOr<Owned<OrtValue>> CopyStringsIn(const Library& library, const Tensor& tensor) {
  const OrtApi& api = library.api();
  LARDER_ASSIGN_OR_RETURN(
      Owned<OrtValue> value,
      library.Make(api.ReleaseValue, api.CreateTensorAsOrtValue, library.allocator(),
                   tensor.shape().data(), tensor.shape().size(),
                   ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING));
  size_t index = 0;
  for (const std::string& text : StringsOf(tensor)) {
    LARDER_ASSIGN_OR_RETURN(char* const buffer,
                            library.Get<char*>(api.GetResizedStringTensorElementBuffer, value.get(),
                                               index++, text.size()));
    text.copy(buffer, text.size());
  }
  return value;
}

absl::StatusOr<Tensor> CopyStringsOut(const Library& library, const OrtValue& value, Shape shape) {
  const OrtApi& api = library.api();
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, std::move(shape)));
  size_t index = 0;
  for (std::string& text : StringsOf(tensor)) {
    LARDER_ASSIGN_OR_RETURN(const size_t length,
                            library.Get<size_t>(api.GetStringTensorElementLength, &value, index));
    text.resize(length);
    LARDER_RETURN_IF_ERROR(
        library.Check(api.GetStringTensorElement(&value, length, index++, text.data())));
  }
  return tensor;
}

absl::StatusOr<Shape> ShapeOf(const Library& library, const OrtTensorTypeAndShapeInfo* info) {
  LARDER_ASSIGN_OR_RETURN(const size_t rank,
                          library.Get<size_t>(library.api().GetDimensionsCount, info));
  Shape shape(rank);
  LARDER_RETURN_IF_ERROR(library.Check(library.api().GetDimensions(info, shape.data(), rank)));
  return shape;
}

absl::StatusOr<ValueType> TensorTypeOf(const Library& library, const OrtTypeInfo& tensor) {
  const OrtApi& api = library.api();
  LARDER_ASSIGN_OR_RETURN(const auto* info, library.Get<const OrtTensorTypeAndShapeInfo*>(
                                                api.CastTypeInfoToTensorInfo, &tensor));
  ValueType type;
  LARDER_ASSIGN_OR_RETURN(type.element_type,
                          library.Get<ONNXTensorElementDataType>(api.GetTensorElementType, info));
  if (!api.TensorTypeAndShape_HasShape(info)) return type;
  LARDER_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(library, info));
  std::vector<const char*> names(shape.size(), "");
  LARDER_RETURN_IF_ERROR(
      library.Check(api.GetSymbolicDimensions(info, names.data(), names.size())));
  std::vector<AxisSpec>& axes = type.axes.emplace();
  for (size_t i = 0; i < shape.size(); ++i) {
    axes.push_back(shape[i] >= 0 ? AxisSpec{.size = shape[i]} : AxisSpec{.name = names[i]});
  }
  return type;
}

// Describes the container, and returns the type of what it holds.
absl::StatusOr<Owned<OrtTypeInfo>> Unwrap(const Library& library, const OrtTypeInfo& info,
                                          ONNXType kind, ValueType::Container& container) {
  const OrtApi& api = library.api();
  if (kind == ONNX_TYPE_SEQUENCE) {
    container.kind = Kind::kSequence;
    LARDER_ASSIGN_OR_RETURN(const auto* sequence, library.Get<const OrtSequenceTypeInfo*>(
                                                      api.CastTypeInfoToSequenceTypeInfo, &info));
    return library.Make(api.ReleaseTypeInfo, api.GetSequenceElementType, sequence);
  }
  if (kind == ONNX_TYPE_MAP) {
    container.kind = Kind::kMap;
    LARDER_ASSIGN_OR_RETURN(
        const auto* map, library.Get<const OrtMapTypeInfo*>(api.CastTypeInfoToMapTypeInfo, &info));
    LARDER_ASSIGN_OR_RETURN(container.key_type,
                            library.Get<ONNXTensorElementDataType>(api.GetMapKeyType, map));
    return library.Make(api.ReleaseTypeInfo, api.GetMapValueType, map);
  }
  if (kind == ONNX_TYPE_OPTIONAL) {
    container.kind = Kind::kOptional;
    LARDER_ASSIGN_OR_RETURN(const auto* optional, library.Get<const OrtOptionalTypeInfo*>(
                                                      api.CastTypeInfoToOptionalTypeInfo, &info));
    return library.Make(api.ReleaseTypeInfo, api.GetOptionalContainedTypeInfo, optional);
  }
  return absl::UnimplementedError("sparse tensors and opaque types are not supported");
}

}  // namespace

absl::StatusOr<std::shared_ptr<OrtValue>> ToOrtValue(const Library& library,
                                                     const SessionValue& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) return std::get<std::shared_ptr<OrtValue>>(value);
  if (tensor->type() == DType::kString) return CopyStringsIn(library, *tensor);
  const OrtApi& api = library.api();
  return library.Make(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, library.host_memory(),
                      tensor->data(), tensor->byte_size(), tensor->shape().data(),
                      tensor->shape().size(),
                      static_cast<ONNXTensorElementDataType>(tensor->type()));
}

absl::StatusOr<SessionValue> FromOrtValue(const Library& library, std::shared_ptr<OrtValue> value) {
  const OrtApi& api = library.api();
  // An empty optional has a type but no value.
  LARDER_ASSIGN_OR_RETURN(const int has_value, library.Get<int>(api.HasValue, value.get()));
  LARDER_ASSIGN_OR_RETURN(const int is_tensor, library.Get<int>(api.IsTensor, value.get()));
  if (has_value == 0 || is_tensor == 0) return value;
  LARDER_ASSIGN_OR_RETURN(const auto info, library.Make(api.ReleaseTensorTypeAndShapeInfo,
                                                        api.GetTensorTypeAndShape, value.get()));
  LARDER_ASSIGN_OR_RETURN(const auto number, library.Get<ONNXTensorElementDataType>(
                                                 api.GetTensorElementType, info.get()));
  LARDER_ASSIGN_OR_RETURN(Shape shape, ShapeOf(library, info.get()));
  const std::optional<DType> type = DTypeFromNumber(number);
  if (!type.has_value() || shape.size() > kMaxRank) return value;
  if (type == DType::kString) return CopyStringsOut(library, *value, std::move(shape));
  LARDER_ASSIGN_OR_RETURN(void* const data,
                          library.Get<void*>(api.GetTensorMutableData, value.get()));
  // An empty tensor has no address in ONNX Runtime, but kernels expect one.
  if (data == nullptr) return Tensor::Allocate(*type, std::move(shape));
  return Tensor::Borrow(*type, std::move(shape), data, std::move(value));
}

absl::StatusOr<ValueType> TypeOf(const Library& library, const OrtTypeInfo& info) {
  LARDER_ASSIGN_OR_RETURN(const ONNXType kind,
                          library.Get<ONNXType>(library.api().GetOnnxTypeFromTypeInfo, &info));
  if (kind == ONNX_TYPE_TENSOR) return TensorTypeOf(library, info);
  ValueType::Container container;
  LARDER_ASSIGN_OR_RETURN(const Owned<OrtTypeInfo> inner, Unwrap(library, info, kind, container));
  LARDER_ASSIGN_OR_RETURN(ValueType type, TypeOf(library, *inner));
  type.containers.insert(type.containers.begin(), container);
  return type;
}

}  // namespace larder::fallback
