// Shapes as Triton's configs state them, and the reshapes between them. Here a shape includes the
// batch axis, and has kVaries for each size that varies. The functions are thread-safe.

#ifndef LARDER_FLOW_SERVE_TRITON_SHAPES_H_
#define LARDER_FLOW_SERVE_TRITON_SHAPES_H_

#include <cstdint>
#include <vector>

#include "device/tensor.h"
#include "flow/sched/pipeline_spec.h"
#include "flow/signature.h"

namespace larder::serve {

inline constexpr int64_t kVaries = -1;

Shape ShapeOf(const TensorSpec& spec);
void SetShape(const Shape& shape, TensorSpec& spec);

bool CanBeEqual(const Shape& a, const Shape& b);

// The products of the fixed sizes before, between and after the sizes that vary. One shape can be
// reshaped to another, whatever the varying sizes are, if these agree. Empty for an invalid shape.
std::vector<int64_t> FixedRuns(const Shape& shape);

// The tensor's shape must fit `from`, and the two shapes must have the same FixedRuns.
Tensor Reshape(Tensor tensor, const Shape& from, Shape to);

// A stage, as yet without a name or ports, that does such a reshape. Its input and its output both
// have the name and the type of `spec`.
sched::StageSpec ReshapingStage(const TensorSpec& spec, const Shape& from, const Shape& to);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TRITON_SHAPES_H_
