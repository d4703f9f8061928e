// Builds the Program message during lowering. It translates the compiler's formulas and layouts
// into the program's sizes and views, and adds buffers and instructions.

#ifndef LARDER_FLOW_GRAPH_LOWERING_PROGRAM_WRITER_H_
#define LARDER_FLOW_GRAPH_LOWERING_PROGRAM_WRITER_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "flow/graph/dim.h"
#include "flow/graph/lowering/layout.h"
#include "flow/graph/lowering/placement.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

class ProgramWriter {
 public:
  program::Program& program() { return program_; }

  // Returns the index of `dim` in the program's sizes, adding entries as needed. Equal formulas,
  // and equal subexpressions, share an entry.
  uint32_t SizeOf(const Dim& dim);

  Layout AddBuffer(program::Buffer::Kind kind, Space space, DType type, const Dims& shape,
                   const std::string& name = "");
  const program::Buffer& BufferOf(const Layout& layout) const {
    return program_.buffers(layout.buffer());
  }

  // Appends to the init section if `output` is a constant, else to the run section.
  program::Instruction& AddInstruction(const Layout& output, const std::string& origin);

  void Write(const Layout& layout, program::View& view);

 private:
  uint32_t SizeOf(const Dim::Term& term);
  uint32_t SizeOf(const Dim::Atom& atom);
  uint32_t Combine(program::Size::Kind kind, uint32_t left, uint32_t right);
  uint32_t AddSize(program::Size size);

  program::Program program_;
  std::map<Dim, uint32_t> sizes_;
  std::map<std::string, uint32_t> symbols_;
  std::map<std::tuple<int, uint32_t, uint32_t>, uint32_t> combined_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_PROGRAM_WRITER_H_
