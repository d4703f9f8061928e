#include "flow/io/batches/columns/input_columns.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

absl::StatusOr<std::vector<size_t>> FindColumns(const TensorSpec& input,
                                                absl::Span<const std::string> names,
                                                const HeaderIndex& header,
                                                const SourceOptions& options,
                                                const ColumnAdvice& advice) {
  std::vector<size_t> columns;
  for (const std::string& name : names) {
    const absl::StatusOr<size_t> column = header.Find(name);
    if (!column.ok() && input.name == options.label) return Annotate(column.status(), "--label");
    if (!column.ok()) {
      return absl::Status(column.status().code(),
                          absl::StrCat("input ", Quoted(input.name), ", ", input.TypeString(), ": ",
                                       column.status().message(), "; --bind chooses its ",
                                       header.noun(), "s", advice.column_is_missing));
    }
    columns.push_back(*column);
  }
  return columns;
}

// Refuses an unread column that may hold more items of a bag or a sequence. Those inputs take any
// number of items, so no other check would notice that items are left out.
absl::Status CheckListsAreWhole(const BoundColumns& bound, const ColumnBindings& bindings,
                                const HeaderIndex& header) {
  for (const BoundInput& input : bound.inputs) {
    const std::string& name = input.shape.spec().name;
    if (!input.shape.has_any_length() || bindings.contains(name)) continue;
    // pandas and R rename a repeated column h to h.1.
    for (const char* suffix : {".1", "_0", "_1"}) {
      const absl::StatusOr<size_t> column = header.Find(name + suffix);
      if (!column.ok() || !bound.unread.contains(*column)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(header.LabelOf(*column), " may hold more items of input ", Quoted(name),
                       "; list that input's ", header.noun(), "s with --bind"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> ColumnNames(const TensorSpec& input, const ColumnBindings& bindings,
                                     const HeaderIndex& header) {
  if (const auto bound = bindings.find(input.name); bound != bindings.end()) return bound->second;
  if (input.axes.size() > 1 && !header.Contains(input.name)) {
    // A sequence may have any length, so a gap in its numbered columns would otherwise cut it short
    // without an error.
    const bool is_sequence = std::any_of(input.axes.begin() + 1, input.axes.end(),
                                         [](const AxisSpec& axis) { return !axis.size; });
    std::vector<std::string> numbered =
        header.NumberedColumns(input.name, /*with_gap=*/is_sequence);
    if (!numbered.empty()) return numbered;
  }
  return {input.name};
}

std::vector<std::string> ColumnNamesAtAnyRank(const TensorSpec& input,
                                              const ColumnBindings& bindings,
                                              const HeaderIndex& header) {
  return ColumnNames({.name = input.name, .axes = std::vector<AxisSpec>(2)}, bindings, header);
}

bool HasColumns(const TensorSpec& input, const ColumnBindings& bindings,
                const HeaderIndex& header) {
  return bindings.contains(input.name) ||
         header.Contains(ColumnNames(input, bindings, header).front());
}

std::set<size_t> ColumnsInUse(const Signature& signature, const ColumnBindings& bindings,
                              const HeaderIndex& header) {
  std::set<size_t> columns;
  const auto add = [&](const TensorSpec& input) {
    for (const std::string& name : input.any_rank ? ColumnNamesAtAnyRank(input, bindings, header)
                                                  : ColumnNames(input, bindings, header)) {
      if (const absl::StatusOr<size_t> column = header.Find(name); column.ok())
        columns.insert(*column);
    }
  };
  const RowLayout layout = RowLayout::Of(signature);
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (layout.inputs[i].kind != InputRole::kBagOffsets) add(signature.inputs[i]);
  }
  std::ranges::for_each(signature.optional_inputs, add);
  return columns;
}

absl::Status CheckTakesColumns(const Signature& signature, const RowLayout& layout,
                               const ColumnBindings& bindings, const ColumnAdvice& advice) {
  if (signature.inputs.empty()) return absl::InvalidArgumentError("the model takes no inputs");
  for (const auto& [name, columns] : bindings) {
    const auto input = std::ranges::find(signature.inputs, name, &TensorSpec::name);
    if (input == signature.inputs.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--bind names ", Quoted(name), ", which is no input of the model"));
    }
    if (layout.inputs[input - signature.inputs.begin()].kind == InputRole::kBagOffsets) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--bind names ", Quoted(name), ", but offsets come from the lists of ids in the cells"));
    }
  }
  for (size_t i = 0; i < layout.inputs.size(); ++i) {
    if (layout.inputs[i].kind != InputRole::kShared) continue;
    return RefuseInput(signature.inputs[i],
                       absl::StrCat("has no axis of rows; ", advice.use_arrays));
  }
  return CheckSplittable(signature, layout);
}

absl::StatusOr<BoundColumns> BindColumns(absl::Span<const TensorSpec> inputs,
                                         const RowLayout& layout, const HeaderIndex& header,
                                         const SourceOptions& options, const ColumnAdvice& advice) {
  BoundColumns bound;
  for (size_t column = 0; column < header.size(); ++column) bound.unread.insert(column);
  for (size_t input = 0; input < inputs.size(); ++input) {
    const InputRole& role = layout.inputs[input];
    if (role.kind == InputRole::kBagOffsets) continue;
    const TensorSpec& spec = inputs[input];
    const std::vector<std::string> names = ColumnNames(spec, options.bindings, header);
    LARDER_ASSIGN_OR_RETURN(std::vector<size_t> columns,
                            FindColumns(spec, names, header, options, advice));
    for (const size_t column : columns) bound.unread.erase(column);

    const bool is_bag = role.kind == InputRole::kBagValues;
    LARDER_ASSIGN_OR_RETURN(RowShape shape, RowShape::Of(spec, is_bag, advice.use_arrays));
    if (columns.size() > 1 && !shape.CheckLength(std::ssize(columns)).ok())
      return RefuseInput(spec, absl::StrCat("cannot be fed by ", columns.size(), " columns"));
    const auto leader = std::ranges::find_if(bound.inputs, [&](const BoundInput& earlier) {
      return is_bag && layout.inputs[earlier.input].offsets == role.offsets;
    });
    bound.inputs.push_back(
        {.input = input,
         .shape = std::move(shape),
         .columns = std::move(columns),
         .is_numbered = names.front() != spec.name && !options.bindings.contains(spec.name),
         .leader = static_cast<size_t>(leader - bound.inputs.begin())});
  }
  for (const std::string& name : options.keep) {
    const absl::StatusOr<size_t> column = header.Find(name);
    if (!column.ok()) return Annotate(column.status(), "--keep");
    bound.kept.push_back(*column);
  }
  LARDER_RETURN_IF_ERROR(CheckListsAreWhole(bound, options.bindings, header));
  return bound;
}

absl::Status RefuseUnequalBags(const TensorSpec& leader, const TensorSpec& other) {
  return absl::InvalidArgumentError(absl::StrCat("inputs ", Quoted(leader.name), " and ",
                                                 Quoted(other.name),
                                                 " need lists of the same length"));
}

absl::StatusOr<Tensor> BagOffsets(absl::Span<const int64_t> bounds, DType type, bool has_end,
                                  int64_t first_row) {
  if (!has_end) bounds.remove_suffix(1);
  return ConvertWithoutLoss(Tensor::Of<int64_t>({std::ssize(bounds)}, bounds), type, first_row);
}

int64_t BatchSizeFor(const SourceOptions& options, const RowLayout& layout) {
  return std::max<int64_t>(
      options.batch_size.value_or(layout.fixed_rows.value_or(kDefaultBatchSize)), 1);
}

}  // namespace larder
