// A program states the lengths of its tensors' axes as formulas, called sizes. This file evaluates
// a verified program's sizes for the shapes of one batch's inputs, and checks that the program
// accepts those shapes.

#ifndef LARDER_FLOW_PROGRAM_SIZES_H_
#define LARDER_FLOW_PROGRAM_SIZES_H_

#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// `sizes` has an entry for each of the program's sizes, and the symbols' entries are already set.
// Computes all the other entries.
void EvaluateSizes(const Program& program, absl::Span<int64_t> sizes);

// Fills in all of `sizes`. InvalidArgument, naming the input or node, if the number, types or
// shapes of `inputs` do not suit the program.
absl::Status BindSizes(const Program& program, absl::Span<const Tensor> inputs,
                       absl::Span<int64_t> sizes);

// Why a program does not take inputs of certain shapes.
struct Misfit {
  // The axes whose lengths cause the mismatch, each as an input's position and an axis of that
  // input.
  std::set<std::pair<int, int>> axes;
  // Whether the lengths break only an assumption of the program; see Requirement.
  bool breaks_assumption = false;
};

// Empty if BindSizes would succeed. The number, types and ranks of the inputs must already match
// the program's.
std::optional<Misfit> FindMisfit(const Program& program, absl::Span<const Tensor> inputs);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_SIZES_H_
