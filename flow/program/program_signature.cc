#include "flow/program/program_signature.h"

#include "absl/strings/str_cat.h"

namespace larder::program {

namespace {

// Sizes share their parts, so a formula written out in full could be exponentially long.
constexpr int kDeepestFormula = 6;

std::string FormulaAt(const Program& program, uint32_t index, int depth) {
  const Size& size = program.sizes(static_cast<int>(index));
  if (size.kind() == Size::CONSTANT) return absl::StrCat(size.value());
  if (size.kind() == Size::SYMBOL) return size.name();
  if (depth == kDeepestFormula) return absl::StrCat("size", index);
  const std::string left = FormulaAt(program, size.left(), depth + 1);
  const std::string right = FormulaAt(program, size.right(), depth + 1);
  switch (size.kind()) {
    case Size::ADD:
      return absl::StrCat("(", left, " + ", right, ")");
    case Size::MULTIPLY:
      return absl::StrCat(left, "*", right);
    case Size::FLOOR_DIVIDE:
      return absl::StrCat("div(", left, ", ", right, ")");
    case Size::MIN:
      return absl::StrCat("min(", left, ", ", right, ")");
    default:
      return absl::StrCat("(", left, " == ", right, ")");
  }
}

}  // namespace

std::string Formula(const Program& program, uint32_t index) { return FormulaAt(program, index, 0); }

TensorSpec SpecOf(const Program& program, const Buffer& buffer) {
  TensorSpec spec{
      .name = buffer.name(),
      .type = static_cast<DType>(buffer.type()),
      .row_axis = buffer.row_axis() < 0 ? std::nullopt : std::optional(buffer.row_axis()),
      .holds_ids = std::vector<bool>(buffer.holds_ids().begin(), buffer.holds_ids().end())};
  for (const uint32_t index : buffer.shape()) {
    const Size& size = program.sizes(static_cast<int>(index));
    spec.axes.push_back(size.kind() == Size::CONSTANT ? AxisSpec{.size = size.value()}
                                                      : AxisSpec{.name = Formula(program, index)});
  }
  return spec;
}

Signature SignatureOf(const Program& program) {
  Signature signature{.independent_rows = program.independent_rows(),
                      .splittable_rows = program.splittable_rows(),
                      .squeezes_one_row = program.squeezes_one_row()};
  for (const Buffer& buffer : program.buffers()) {
    if (buffer.kind() == Buffer::INPUT) signature.inputs.push_back(SpecOf(program, buffer));
    if (buffer.kind() == Buffer::OUTPUT) signature.outputs.push_back(SpecOf(program, buffer));
  }
  for (const Bag& bag : program.bags()) {
    signature.bags.push_back({static_cast<int>(bag.offsets()), static_cast<int>(bag.values()),
                              bag.has_end(), bag.holds_lengths(), static_cast<int>(bag.line())});
  }
  return signature;
}

int64_t BytesOf(const Table& table) {
  return table.rows() * table.width() *
         static_cast<int64_t>(SizeOf(static_cast<DType>(table.type())));
}

}  // namespace larder::program
