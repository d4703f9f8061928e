#include "python/bindings/arrays.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"

namespace larder::python {
namespace {

// `format` is in the notation of Python's struct module.
std::optional<DType> TypeOfFormat(std::string_view format, size_t size) {
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  const auto is_one_of = [&](std::string_view codes) {
    return format.size() == 1 && codes.find(format[0]) != codes.npos;
  };
  const auto of_size = [&](std::initializer_list<DType> types) -> std::optional<DType> {
    for (const DType type : types) {
      if (SizeOf(type) == size) return type;
    }
    return std::nullopt;
  };
  using enum DType;
  if (is_one_of("lqihb")) return of_size({kInt64, kInt32, kInt16, kInt8});
  if (is_one_of("fde")) return of_size({kFloat32, kFloat64, kFloat16});
  if (is_one_of("LQIHB")) return of_size({kUint64, kUint32, kUint16, kUint8});
  return is_one_of("?") ? of_size({kBool}) : std::nullopt;
}

nb::dlpack::dtype NumpyTypeOf(DType type) {
  using Code = nb::dlpack::dtype_code;
  if (type == DType::kBfloat16) ValueOrRaise(absl::UnimplementedError("NumPy has no bfloat16"));
  const Code code = type == DType::kBool            ? Code::Bool
                    : IsFloatingPoint(type)         ? Code::Float
                    : NameOf(type).starts_with('u') ? Code::UInt
                                                    : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(type)), 1};
}

Tensor CopyStrings(nb::handle array) {
  Shape shape;
  for (const nb::handle size : array.attr("shape")) shape.push_back(nb::cast<int64_t>(size));
  const Tensor tensor = ValueOrRaise(Tensor::Allocate(DType::kString, shape));
  std::string* next = tensor.values<std::string>().data();
  for (const nb::handle item : array.attr("ravel")().attr("tolist")()) {
    if (nb::bytes bytes; nb::try_cast(item, bytes)) {
      next++->assign(bytes.c_str(), bytes.size());
    } else if (!nb::try_cast(item, *next++)) {
      ValueOrRaise(absl::InvalidArgumentError(absl::StrCat(
          "an array of objects must hold strings, not ", nb::type_name(item.type()).c_str())));
    }
  }
  return tensor;
}

}  // namespace

Array::Array(nb::handle value, std::optional<DType> list_type) {
  if (Borrow(value)) return;
  const nb::object array = nb::module_::import_("larder._arrays")
                               .attr("as_plain_array")(value, list_type ? NameOf(*list_type) : "");
  const nb::object dtype = array.attr("dtype");
  if (nb::cast<std::string>(dtype.attr("kind")).find_first_of("OSTU") == 0) {
    tensor_ = CopyStrings(array);
  } else if (!Borrow(array)) {
    ValueOrRaise(absl::InvalidArgumentError(
        absl::StrCat("Larder has no tensors of type ", nb::str(dtype).c_str())));
  }
}

// The buffer protocol costs a fraction of what DLPack does, and a model may have dozens of inputs.
bool Array::Borrow(nb::handle value) {
  if (PyObject_GetBuffer(value.ptr(), &buffer_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    buffer_ = {};
    return false;
  }
  const std::optional<DType> type = TypeOfFormat(buffer_.format, buffer_.itemsize);
  if (!type || reinterpret_cast<uintptr_t>(buffer_.buf) % SizeOf(*type) != 0) {
    PyBuffer_Release(&buffer_);
    return false;
  }
  tensor_ = Tensor::Borrow(*type, Shape(buffer_.shape, buffer_.shape + buffer_.ndim), buffer_.buf);
  return true;
}

nb::object ToNumpy(Tensor tensor) {
  const absl::InlinedVector<size_t, kMaxRank> shape(tensor.shape().begin(), tensor.shape().end());
  if (tensor.type() == DType::kString) {
    nb::list strings;
    for (const std::string& text : tensor.values<std::string>())
      strings.append(nb::bytes(text.data(), text.size()).attr("decode")());
    nb::list sizes;
    for (const size_t size : shape) sizes.append(size);
    return nb::module_::import_("numpy").attr("array")(strings, "O").attr("reshape")(sizes);
  }
  const nb::dlpack::dtype type = NumpyTypeOf(tensor.type());
  void* const data = tensor.data();
  const nb::capsule owner(new Tensor(std::move(tensor)),
                          [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  return nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner, nullptr, type).cast();
}

}  // namespace larder::python
