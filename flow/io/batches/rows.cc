#include "flow/io/batches/rows.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"
#include "flow/row_form.h"
#include "flow/tensors.h"

namespace larder {
namespace {

bool HasVaryingFirstAxis(const TensorSpec& spec) {
  return !spec.axes.empty() && !spec.axes[0].size.has_value();
}

// Null if the input has no row axis.
const AxisSpec* RowAxisOf(const TensorSpec& input) {
  return input.row_axis.has_value() && !input.axes.empty() ? &input.axes[*input.row_axis] : nullptr;
}

bool SameVaryingAxis(const AxisSpec& a, const AxisSpec& b) {
  return !a.size.has_value() && !b.size.has_value() && !a.name.empty() && a.name == b.name;
}

// Marks the offsets and the values of each bag. An input of per-id weights is recognised by having
// the same first axis as a bag's ids.
void MarkBags(const Signature& signature, std::vector<InputRole>& roles) {
  for (const BagSpec& bag : signature.bags) {
    roles[bag.offsets] = {.kind = InputRole::kBagOffsets, .has_end = bag.has_end};
    roles[bag.values] = {.kind = InputRole::kBagValues, .offsets = bag.offsets};
  }
  for (const BagSpec& bag : signature.bags) {
    const std::vector<AxisSpec>& ids = signature.inputs[bag.values].axes;
    const std::vector<AxisSpec>& offsets = signature.inputs[bag.offsets].axes;
    // Some exports give the ids' axis the name of the rows' axis.
    const auto counts_rows = [&](const TensorSpec& output) {
      return !output.axes.empty() && SameVaryingAxis(ids[0], output.axes[0]);
    };
    if (ids.empty() || offsets.empty() || SameVaryingAxis(ids[0], offsets.back()) ||
        std::ranges::any_of(signature.outputs, counts_rows))
      continue;
    for (size_t i = 0; i < roles.size(); ++i) {
      const std::vector<AxisSpec>& axes = signature.inputs[i].axes;
      if (roles[i].kind == InputRole::kRows && !axes.empty() && SameVaryingAxis(axes[0], ids[0])) {
        roles[i] = roles[bag.values];
      }
    }
  }
}

absl::Status CannotSplit(const TensorSpec& spec, std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat(Quoted(spec.name), ", ", spec.TypeString(),
                                                    ", ", cause,
                                                    ", so the rows cannot be split into batches"));
}

}  // namespace

RowLayout RowLayout::Of(const Signature& signature) {
  RowLayout layout{.inputs = std::vector<InputRole>(signature.inputs.size())};
  MarkBags(signature, layout.inputs);
  bool varies = false;
  for (size_t i = 0; i < layout.inputs.size(); ++i) {
    const AxisSpec* rows = RowAxisOf(signature.inputs[i]);
    varies |= layout.inputs[i].kind != InputRole::kBagValues && rows != nullptr && !rows->size;
  }
  for (size_t i = 0; i < layout.inputs.size(); ++i) {
    const AxisSpec* rows = RowAxisOf(signature.inputs[i]);
    InputRole& role = layout.inputs[i];
    if (role.kind == InputRole::kBagValues) continue;
    if (!varies && rows != nullptr && !layout.fixed_rows.has_value())
      layout.fixed_rows = *rows->size - (role.has_end ? 1 : 0);
    if (role.kind == InputRole::kRows && (rows == nullptr || rows->size != layout.fixed_rows)) {
      role.kind = InputRole::kShared;
    }
  }
  return layout;
}

absl::Status CheckSplittable(const Signature& signature, const RowLayout& layout) {
  for (const BagSpec& bag : signature.bags) {
    const InputRole& role = layout.inputs[bag.values];
    if (role.kind != InputRole::kBagValues || role.offsets != bag.offsets ||
        layout.inputs[bag.offsets].kind != InputRole::kBagOffsets) {
      return CannotSplit(signature.inputs[bag.values], "is cut into bags in more than one way");
    }
  }
  // Whether an axis is the row axis of an input that is split, or of an output.
  const auto counts_rows = [&](const AxisSpec& axis) {
    const auto starts_with_it = [&](const TensorSpec& spec) {
      return spec.row_axis.has_value() && !spec.axes.empty() && SameVaryingAxis(spec.axes[0], axis);
    };
    return std::ranges::any_of(signature.inputs, starts_with_it) ||
           std::ranges::any_of(signature.outputs, starts_with_it);
  };
  // An output comes first, since its rows must lie on the first axis, and an input's need not.
  for (const std::vector<TensorSpec>* specs : {&signature.outputs, &signature.inputs}) {
    for (const TensorSpec& spec : *specs) {
      if (!spec.axes.empty() && std::any_of(spec.axes.begin() + 1, spec.axes.end(), counts_rows)) {
        return CannotSplit(spec, "counts rows on an axis besides its row axis");
      }
    }
  }
  for (const TensorSpec& spec : signature.outputs) {
    if (!layout.fixed_rows.has_value() && !HasVaryingFirstAxis(spec)) {
      return CannotSplit(spec, "does not have a row for each input row");
    }
  }
  return absl::OkStatus();
}

bool HasOtherRows(const Signature& signature, const TensorSpec& input) {
  const auto leads = [](const TensorSpec& a, const TensorSpec& b) {
    return !a.axes.empty() && !b.axes.empty() && SameVaryingAxis(a.axes[0], b.axes[0]);
  };
  return HasVaryingFirstAxis(input) &&
         std::ranges::all_of(signature.outputs, [&](const TensorSpec& output) {
           return !leads(input, output) &&
                  std::ranges::any_of(signature.inputs, [&](const TensorSpec& other) {
                    return leads(other, output);
                  });
         });
}

absl::Status RefuseOptionalInput(const TensorSpec& input) {
  return absl::UnimplementedError(
      absl::StrCat("has values for input ", Quoted(input.name),
                   ", but only its default in the model can be used here"));
}

absl::StatusOr<Tensor> AsRows(const TensorSpec& spec, const Tensor& output, int64_t rows) {
  if (!output.shape().empty() && output.shape()[0] == rows) return output;
  if (output.shape().empty() && rows == 1) return Reshaped(output, {1});
  return absl::FailedPreconditionError(absl::StrCat(
      "output ", Quoted(spec.name), " has shape ", ShapeToString(output.shape()), " for ", rows,
      " input rows; score one batch from a folder of .npy files into another"));
}

std::optional<int64_t> FixedRowsOf(const Signature& model) {
  return RowLayout::Of(RowForm(model).signature()).fixed_rows;
}

int64_t BatchSizeFor(const SourceOptions& options, const Signature& model) {
  return std::max<int64_t>(
      options.batch_size.value_or(FixedRowsOf(model).value_or(kDefaultBatchSize)), 1);
}

}  // namespace larder
