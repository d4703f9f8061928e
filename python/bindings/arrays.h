// Passes arrays between Python and Larder's tensors, without a copy where the layouts agree. Call
// everything here with the GIL held. Errors are thrown as Python's exceptions.

#ifndef LARDER_PYTHON_BINDINGS_ARRAYS_H_
#define LARDER_PYTHON_BINDINGS_ARRAYS_H_

#include <optional>
#include <utility>

#include "device/dtype.h"
#include "device/tensor.h"
#include "python/bindings/calls.h"

namespace larder::python {

// A Python array, seen as a Tensor. The tensor and its copies may be used without the GIL, but only
// while this object lives.
class Array {
 public:
  // Borrows a NumPy array, or any other buffer or DLPack array in host memory, with the type that
  // it has. Strings, and arrays that are not aligned and row-major, are copied. A list or a number
  // becomes an array of `list_type`, unless that would change an integer.
  explicit Array(nb::handle value, std::optional<DType> list_type = std::nullopt);
  Array(Array&& other) noexcept
      : buffer_(std::exchange(other.buffer_, {})), tensor_(std::move(other.tensor_)) {}
  ~Array() { PyBuffer_Release(&buffer_); }

  const Tensor& tensor() const { return tensor_; }

 private:
  bool Borrow(nb::handle value);

  Py_buffer buffer_ = {};
  Tensor tensor_;
};

// Returns a NumPy array that shares the tensor's elements, which the tensor must own. Strings are
// copied into an array of objects.
nb::object ToNumpy(Tensor tensor);

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_ARRAYS_H_
