#include "flow/graph/lowering/program_writer.h"

#include <optional>
#include <utility>

namespace larder::graph {

using program::Size;

uint32_t ProgramWriter::SizeOf(const Dim& dim) {
  if (const auto found = sizes_.find(dim); found != sizes_.end()) return found->second;
  uint32_t index = 0;
  if (const std::optional<int64_t> constant = dim.constant()) {
    Size size;
    size.set_value(*constant);
    index = AddSize(std::move(size));
  } else {
    index = SizeOf(dim.terms().back());
    for (size_t i = dim.terms().size() - 1; i-- > 0;)
      index = Combine(Size::ADD, index, SizeOf(dim.terms()[i]));
  }
  return sizes_[dim] = index;
}

uint32_t ProgramWriter::SizeOf(const Dim::Term& term) {
  if (term.factors.empty()) return SizeOf(Dim(term.coefficient));
  uint32_t index = SizeOf(*term.factors.front());
  for (size_t i = 1; i < term.factors.size(); ++i)
    index = Combine(Size::MULTIPLY, index, SizeOf(*term.factors[i]));
  return term.coefficient == 1 ? index
                               : Combine(Size::MULTIPLY, index, SizeOf(Dim(term.coefficient)));
}

uint32_t ProgramWriter::SizeOf(const Dim::Atom& atom) {
  const auto binary = [&](Size::Kind kind) {
    const uint32_t left = SizeOf(atom.operands[0]);
    return Combine(kind, left, SizeOf(atom.operands[1]));
  };
  switch (atom.kind) {
    case Dim::Atom::Kind::kProduct:
      return binary(Size::MULTIPLY);
    case Dim::Atom::Kind::kFloorDivide:
      return binary(Size::FLOOR_DIVIDE);
    case Dim::Atom::Kind::kMin:
      return binary(Size::MIN);
    case Dim::Atom::Kind::kIsEqual:
      return binary(Size::EQUAL);
    case Dim::Atom::Kind::kBroadcast: {
      // length + (length == 1) * (next - 1), for each next.
      uint32_t length = SizeOf(atom.operands.front());
      for (const Dim& next : absl::MakeConstSpan(atom.operands).subspan(1)) {
        const uint32_t is_one = Combine(Size::EQUAL, length, SizeOf(Dim(1)));
        length = Combine(Size::ADD, length, Combine(Size::MULTIPLY, is_one, SizeOf(next - 1)));
      }
      return length;
    }
    case Dim::Atom::Kind::kSymbol:
      break;
  }
  if (const auto found = symbols_.find(atom.name); found != symbols_.end()) return found->second;
  Size size;
  size.set_kind(Size::SYMBOL);
  size.set_name(atom.name);
  return symbols_[atom.name] = AddSize(std::move(size));
}

uint32_t ProgramWriter::Combine(Size::Kind kind, uint32_t left, uint32_t right) {
  const auto [entry, fresh] = combined_.try_emplace({kind, left, right});
  if (fresh) {
    Size size;
    size.set_kind(kind);
    size.set_left(left);
    size.set_right(right);
    entry->second = AddSize(std::move(size));
  }
  return entry->second;
}

uint32_t ProgramWriter::AddSize(Size size) {
  *program_.add_sizes() = std::move(size);
  return program_.sizes_size() - 1;
}

Layout ProgramWriter::AddBuffer(program::Buffer::Kind kind, Space space, DType type,
                                const Dims& shape, const std::string& name) {
  program::Buffer& buffer = *program_.add_buffers();
  buffer.set_kind(kind);
  buffer.set_name(name);
  buffer.set_type(static_cast<uint32_t>(type));
  buffer.set_on_device(space == Space::kDevice);
  for (const Dim& dim : shape) buffer.add_shape(SizeOf(dim));
  return Layout::Contiguous(program_.buffers_size() - 1, shape);
}

program::Instruction& ProgramWriter::AddInstruction(const Layout& output,
                                                    const std::string& origin) {
  program::Instruction& instruction = BufferOf(output).kind() == program::Buffer::CONSTANT
                                          ? *program_.add_init()
                                          : *program_.add_run();
  instruction.set_origin(origin);
  return instruction;
}

void ProgramWriter::Write(const Layout& layout, program::View& view) {
  view.set_buffer(layout.buffer());
  view.set_offset(SizeOf(layout.offset()));
  for (const Dim& dim : layout.shape()) view.add_shape(SizeOf(dim));
  for (const Dim& dim : layout.strides()) view.add_strides(SizeOf(dim));
}

}  // namespace larder::graph
