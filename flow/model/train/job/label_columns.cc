#include "flow/model/train/job/label_columns.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

// Writes each of the column's numbers to every `stride`-th float.
void CopyAsFloats(const Tensor& column, size_t stride, float* to) {
  const auto* from = static_cast<const std::byte*>(column.data());
  const bool is_float = column.type() == DType::kFloat32;
  for (int64_t i = 0, count = column.element_count(); i < count; ++i) {
    to[i * stride] =
        is_float ? reinterpret_cast<const float*>(from)[i]
                 : static_cast<float>(LoadNumber(column.type(), from + i * SizeOf(column.type())));
  }
}

class FloatColumns final : public BatchSource {
 public:
  FloatColumns(std::unique_ptr<BatchSource> source, size_t first)
      : BatchSource(source->info()), source_(std::move(source)), first_(first) {}

  absl::StatusOr<std::optional<Batch>> Next() override {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, source_->Next());
    if (!batch.has_value()) return batch;
    for (Tensor& given : absl::MakeSpan(batch->inputs).subspan(first_)) {
      if (given.element_count() != batch->rows) {
        return absl::InvalidArgumentError(absl::StrCat(
            name(), ": there are ", given.element_count(), " labels for ", batch->rows, " rows"));
      }
      if (given.type() == DType::kFloat32 && given.shape().size() == 1) continue;
      LARDER_ASSIGN_OR_RETURN(const Tensor floats,
                              Tensor::Allocate(DType::kFloat32, {batch->rows}));
      CopyAsFloats(given, 1, floats.values<float>().data());
      given = floats;
    }
    return batch;
  }

 private:
  const std::unique_ptr<BatchSource> source_;
  const size_t first_;
};

Tensor MatrixOf(const Batch& batch, absl::Span<const std::optional<size_t>> columns, float absent) {
  std::vector<float> values(batch.rows * columns.size(), absent);
  for (size_t task = 0; task < columns.size() && batch.rows > 0; ++task) {
    if (const std::optional<size_t> input = columns[task]; input.has_value())
      CopyAsFloats(batch.inputs[*input], columns.size(), &values[task]);
  }
  return Tensor::Of<float>({batch.rows, std::ssize(columns)}, values);
}

bool HasOneNumberInARow(const Signature& model, size_t input) {
  const TensorSpec& spec = model.inputs[input];
  const auto is_in_bag = [&](const BagSpec& bag) {
    return std::cmp_equal(bag.values, input) || std::cmp_equal(bag.offsets, input) ||
           (!spec.axes[0].size && spec.axes[0].name == model.inputs[bag.values].axes[0].name);
  };
  return spec.row_axis == 0 && !spec.axes.empty() && std::ranges::none_of(model.bags, is_in_bag) &&
         std::all_of(spec.axes.begin() + 1, spec.axes.end(),
                     [](const AxisSpec& axis) { return axis.size == 1; });
}

}  // namespace

absl::StatusOr<LabelColumns> LabelColumns::Create(const Signature& model,
                                                  absl::Span<const TaskReport> tasks,
                                                  absl::Span<const std::string> labels,
                                                  absl::Span<const std::string> sample_weights) {
  for (size_t i = 0; i < tasks.size(); ++i) {
    const std::string label = i < labels.size() ? labels[i] : "";
    if (std::ranges::count(model.inputs, label, &TensorSpec::name) > 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("--label names ", Quoted(label), ", which is an input of the model"));
    }
    if (!label.empty() && tasks[i].is_in_batch) {
      return absl::InvalidArgumentError(
          absl::StrCat("output ", Quoted(tasks[i].output),
                       " compares the batch's rows with each other, so it takes no --label"));
    }
    if (label.empty() && tasks[i].loss != Loss::kSoftmax && tasks[i].loss != Loss::kModel) {
      return absl::InvalidArgumentError(
          absl::StrCat("--label must name a column for output ", Quoted(tasks[i].output)));
    }
  }
  LabelColumns columns;
  columns.signature_ = model;
  columns.model_inputs_ = model.inputs.size();
  LARDER_ASSIGN_OR_RETURN(columns.labels_, columns.Add(labels, "--label", tasks.size()));
  columns.labels_.resize(tasks.size());
  LARDER_ASSIGN_OR_RETURN(columns.sample_weights_,
                          columns.Add(sample_weights, "--sample_weight", tasks.size()));
  return columns;
}

absl::StatusOr<LabelColumns::Positions> LabelColumns::Add(absl::Span<const std::string> names,
                                                          const std::string& flag, size_t tasks) {
  if (!names.empty() && names.size() != tasks) {
    return absl::InvalidArgumentError(
        absl::StrCat(flag, " has ", names.size(), " items for ", tasks, " tasks"));
  }
  std::vector<TensorSpec>& inputs = signature_.inputs;
  Positions positions;
  for (const std::string& name : names) {
    std::optional<size_t>& position = positions.emplace_back();
    if (name.empty()) continue;
    position = std::ranges::find(inputs, name, &TensorSpec::name) - inputs.begin();
    if (*position == inputs.size()) {
      inputs.push_back({name, DType::kFloat32, {signature_.outputs[0].axes[0]}});
      flags_[name] = flag;
    } else if (*position < model_inputs_ && !HasOneNumberInARow(signature_, *position)) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, " names the input ", Quoted(name),
                       ", which does not hold one number for each row"));
    }
  }
  return positions;
}

std::unique_ptr<BatchSource> LabelColumns::AsFloats(std::unique_ptr<BatchSource> source) const {
  return std::make_unique<FloatColumns>(std::move(source), model_inputs_);
}

Examples LabelColumns::ExamplesOf(const Batch& batch) const {
  return {.inputs = absl::MakeConstSpan(batch.inputs).first(model_inputs_),
          .labels = MatrixOf(batch, labels_, 0),
          .first_row = batch.first_row,
          .sample_weights = MatrixOf(batch, sample_weights_, 1)};
}

}  // namespace larder
