#include "flow/io/batches/columns/input_columns.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

bool HoldsLengths(const Signature& model, size_t input) {
  return std::ranges::any_of(model.bags, [&](const BagSpec& bag) {
    return std::cmp_equal(bag.offsets, input) && bag.holds_lengths &&
           model.inputs[input].axes.size() == 1;
  });
}

absl::Status CheckBindings(const Signature& model, const ColumnBindings& bindings) {
  if (model.inputs.empty()) return absl::InvalidArgumentError("the model takes no inputs");
  for (const auto& [name, columns] : bindings) {
    const auto input =
        std::ranges::find(model.inputs, name, &TensorSpec::name) - model.inputs.begin();
    const bool is_offsets = std::ranges::count(model.bags, input, &BagSpec::offsets) > 0;
    if (input < std::ssize(model.inputs) && (!is_offsets || HoldsLengths(model, input))) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("--bind names ", Quoted(name),
                     is_offsets ? ", but offsets come from the lists of ids in the cells"
                                : ", which is no input of the model"));
  }
  return absl::OkStatus();
}

// Every column of the table, with what the options say of it.
absl::StatusOr<std::vector<BoundColumn>> DescribeColumns(const HeaderIndex& header,
                                                         const ColumnOptions& options) {
  std::vector<BoundColumn> columns(header.size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i].position = i;
  for (const auto& [name, fill] : options.fills) {
    const absl::StatusOr<size_t> column = header.Find(name);
    if (!column.ok()) return Annotate(column.status(), "--fill");
    columns[*column].fill = fill;
  }
  for (const std::string& name : options.hex) {
    const absl::StatusOr<size_t> column = header.Find(name);
    if (!column.ok()) return Annotate(column.status(), "--hex");
    columns[*column].is_hex = true;
  }
  return columns;
}

absl::StatusOr<size_t> FindColumn(const TensorSpec& input, const std::string& name,
                                  const HeaderIndex& header, const SourceOptions& options) {
  absl::StatusOr<size_t> column = header.Find(name);
  if (column.ok()) return column;
  if (const auto flag = options.flags.find(input.name); flag != options.flags.end())
    return Annotate(column.status(), flag->second);
  return absl::Status(
      column.status().code(),
      absl::StrCat("input ", Quoted(input.name), ", ", input.TypeString(), ": ",
                   column.status().message(), "; --bind chooses its ", header.noun(), "s"));
}

// Refuses an unread column that may hold more items of a bag or a sequence. Those inputs take any
// number of items, so no other check would notice that items are left out.
absl::Status CheckListIsWhole(const std::string& input, const std::set<size_t>& read,
                              const HeaderIndex& header) {
  // pandas and R rename a repeated column h to h.1.
  for (const char* suffix : {".1", "_0", "_1"}) {
    const absl::StatusOr<size_t> column = header.Find(input + suffix);
    if (!column.ok() || read.contains(*column)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(header.LabelOf(*column), " may hold more items of input ", Quoted(input),
                     "; list that input's ", header.noun(), "s with --bind"));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> ColumnNames(const TensorSpec& input, const ColumnBindings& bindings,
                                     const HeaderIndex& header) {
  if (const auto bound = bindings.find(input.name); bound != bindings.end()) return bound->second;
  const std::vector<AxisSpec> axes = AxesWithinRow(input);
  if ((input.any_rank || !axes.empty()) && !header.Contains(input.name)) {
    // A sequence may have any length, so a gap in its numbered columns would otherwise cut it short
    // without an error.
    const bool is_sequence = input.any_rank || std::ranges::any_of(axes, [](const AxisSpec& axis) {
                               return !axis.size;
                             });
    std::vector<std::string> numbered =
        header.NumberedColumns(input.name, /*with_gap=*/is_sequence);
    if (!numbered.empty()) return numbered;
  }
  return {input.name};
}

std::vector<std::string> WantedColumns(const Signature& signature, const ColumnBindings& bindings,
                                       const HeaderIndex& header) {
  std::vector<std::string> wanted;
  for (int i = 0; i < std::ssize(signature.inputs); ++i) {
    const TensorSpec& input = signature.inputs[i];
    if (std::ranges::count(signature.bags, i, &BagSpec::offsets) == 0 ||
        (HoldsLengths(signature, i) && HasColumns(input, bindings, header)))
      std::ranges::move(ColumnNames(input, bindings, header), std::back_inserter(wanted));
  }
  return wanted;
}

bool HasColumns(const TensorSpec& input, const ColumnBindings& bindings,
                const HeaderIndex& header) {
  return bindings.contains(input.name) ||
         header.Contains(ColumnNames(input, bindings, header).front());
}

std::set<size_t> ColumnsInUse(const Signature& signature, const ColumnBindings& bindings,
                              const HeaderIndex& header) {
  std::set<size_t> columns;
  for (const Signature& inputs : {signature, Signature{.inputs = signature.optional_inputs}}) {
    for (const std::string& name : WantedColumns(inputs, bindings, header)) {
      if (const absl::StatusOr<size_t> column = header.Find(name); column.ok())
        columns.insert(*column);
    }
  }
  return columns;
}

absl::StatusOr<std::vector<BoundInput>> BindColumns(const RowForm& form, const HeaderIndex& header,
                                                    const SourceOptions& options) {
  const ColumnBindings& bindings = options.columns.bindings;
  for (const TensorSpec& input : form.model().optional_inputs) {
    if (HasColumns(input, bindings, header)) return RefuseOptionalInput(input);
  }
  const RowLayout layout = RowLayout::Of(form.signature());
  LARDER_RETURN_IF_ERROR(CheckBindings(form.model(), bindings));
  LARDER_RETURN_IF_ERROR(CheckSplittable(form.signature(), layout));
  LARDER_ASSIGN_OR_RETURN(const std::vector<BoundColumn> all,
                          DescribeColumns(header, options.columns));
  const std::set<size_t> read = ColumnsInUse(form.model(), bindings, header);
  std::vector<BoundInput> bound;
  for (size_t input = 0; input < form.model().inputs.size(); ++input) {
    TensorSpec spec = form.signature().inputs[input];
    const InputRole::Kind kind = layout.inputs[input].kind;
    if (kind == InputRole::kShared) spec.row_axis.reset();
    if (kind == InputRole::kBagOffsets &&
        !(HoldsLengths(form.model(), input) && HasColumns(spec, bindings, header)))
      continue;
    const std::vector<std::string> names = ColumnNames(spec, bindings, header);
    std::vector<BoundColumn> columns;
    for (const std::string& name : names) {
      LARDER_ASSIGN_OR_RETURN(const size_t column, FindColumn(spec, name, header, options));
      columns.push_back(all[column]);
    }
    LARDER_ASSIGN_OR_RETURN(RowShape shape, RowShape::Of(spec, kind == InputRole::kBagValues));
    const bool is_spread =
        names.size() > 1 || (names[0] != spec.name && !bindings.contains(spec.name));
    if (is_spread && !shape.CheckLength(std::ssize(names)).ok())
      return RefuseInput(spec, absl::StrCat("cannot be fed by ", names.size(), " columns"));
    if (shape.has_any_length() && !bindings.contains(spec.name))
      LARDER_RETURN_IF_ERROR(CheckListIsWhole(spec.name, read, header));
    bound.push_back({input, std::move(shape), std::move(columns), is_spread});
  }
  return bound;
}

}  // namespace larder
