// The forms of a model's inputs that programs are compiled for.
//
// The shapes that a file declares are a hint. A program serves all inputs of one form, in which
// axes of one name are equally long and each value of the graph has one rank. Inputs that the usual
// form does not cover get another, which differs from it as little as it can, so that few forms
// serve many batches.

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

// Different for any two forms.
std::string KeyOf(absl::Span<const TensorSpec> form);

// Gives an input of any rank this rank, with axes that all vary.
void SetRank(int rank, TensorSpec& input);

// Calls `compile` for the form that `declared` most likely stands for, and while that fails with
// InvalidArgument, for the next most likely. Returns the form that compiled, or the first failure.
absl::StatusOr<InputForm> FindUsualForm(const InputForm& declared, const graph::OnnxModel& model,
                                        absl::FunctionRef<absl::Status(const InputForm&)> compile);

// Brings `form` one step closer to the shapes of `inputs`, which its program does not take for the
// reason given, or null if it has no program. Returns false if the form has those shapes already.
bool Narrow(absl::Span<const Tensor> inputs, const program::Misfit* misfit, InputForm& form);

// Makes the form the model's inputs. The defaults of optional inputs that it has are dropped.
void ApplyForm(const InputForm& form, graph::OnnxModel& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_INPUT_FORMS_H_
