// Chooses the input shapes that a model's programs are compiled for.
//
// A *form* gives each input a rank, and each axis either a fixed length or a name. Axes of the same
// name are equally long. One program serves all inputs of one form, and each value of the graph has
// one rank in that program.
//
// The shapes that an ONNX file declares are only a hint. The *usual form* is the form closest to
// them that compiles. A batch that the usual form does not cover gets another form, which differs
// as little as possible, so that a few forms serve many batches.

#ifndef LARDER_FLOW_MODEL_COMPILE_INPUT_FORMS_H_
#define LARDER_FLOW_MODEL_COMPILE_INPUT_FORMS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/program/sizes.h"
#include "flow/signature.h"

namespace larder {

// The model's inputs, followed by any of its optional inputs.
using InputForm = std::vector<TensorSpec>;

// Returns a string that is different for any two forms.
std::string KeyOf(absl::Span<const TensorSpec> form);

// Sets the rank of an input that declares none. All its axes may vary in length.
void SetRank(int rank, TensorSpec& input);

// Calls `compile` for the form that `declared` most likely stands for, and while that fails with
// InvalidArgument, for the next most likely. Returns the form that compiled, or the first failure.
absl::StatusOr<InputForm> FindUsualForm(const InputForm& declared, const graph::OnnxModel& model,
                                        absl::FunctionRef<absl::Status(const InputForm&)> compile);

// Changes `form` by one step towards the shapes of `inputs`. `misfit` says why the form's program
// refuses the inputs, and is null if the form did not compile. Returns false if the form already
// has exactly those shapes.
bool NarrowForm(absl::Span<const Tensor> inputs, const program::Misfit* misfit, InputForm& form);

// Sets the model's inputs to `form`. An optional input in the form becomes required, and loses its
// default value.
void ApplyForm(const InputForm& form, graph::OnnxModel& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_INPUT_FORMS_H_
