// Vectorised float32 loops for reductions, softmax and normalisation. They work on "lines": a line
// is the elements along the reduced axis, at one position of the other axes.

#ifndef LARDER_DEVICE_CPU_COMPUTE_REDUCTION_FLOAT_LINES_H_
#define LARDER_DEVICE_CPU_COMPUTE_REDUCTION_FLOAT_LINES_H_

#include <cstdint>

#include "device/kernel_spec.h"

namespace larder {

// Element j of line i lies at `data[i * line_stride + j * stride]`.
template <typename T>
struct Strided {
  T& operator()(int64_t i, int64_t j) const { return data[i * line_stride + j * stride]; }

  T* data = nullptr;
  int64_t line_stride = 0;
  int64_t stride = 0;
};

// `count` lines of `length` inputs. Each gives a line of outputs, or one output if it is reduced.
template <typename In, typename Out = In>
struct Lines {
  int64_t count = 0;
  int64_t length = 0;
  Strided<const In> input;
  Strided<Out> output;
};

// See NormalizeSpec. The scale and the shift are one line each, and are absent if their data is
// null.
struct Normalization {
  float epsilon = 0;
  bool centered = true;
  Strided<const float> scale;
  Strided<const float> shift;
};

// `op` is a sum, mean, maximum or minimum.
void ReduceFloats(ReduceOp op, const Lines<float>& lines);
void SoftmaxFloats(bool log, const Lines<float>& lines);
void NormalizeFloats(const Normalization& normalization, const Lines<float>& lines);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_REDUCTION_FLOAT_LINES_H_
