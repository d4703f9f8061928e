// Working out a verified program's sizes from its inputs.

#ifndef LARDER_FLOW_PROGRAM_SIZES_H_
#define LARDER_FLOW_PROGRAM_SIZES_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// `sizes` has an entry for each of the program's sizes. Fills in all but the symbols, from those.
void EvaluateSizes(const Program& program, absl::Span<int64_t> sizes);

// Fills in all of `sizes`. InvalidArgument, naming the input or node, if the number, types or
// shapes of `inputs` do not suit the program.
absl::Status BindSizes(const Program& program, absl::Span<const Tensor> inputs,
                       absl::Span<int64_t> sizes);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_SIZES_H_
