#include "flow/program/describe.h"

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "device/kernel_spec.h"
#include "flow/program/program_signature.h"

namespace larder::program {
namespace {

std::string StepNames(const Kernel& kernel) {
  const auto format = [](std::string* out, const Kernel::Step& step) {
    absl::StrAppend(out, NameOf(static_cast<MapOp>(step.op())));
  };
  return absl::StrCat("{", absl::StrJoin(kernel.steps(), " ", format), "}");
}

std::string KernelName(const Kernel& kernel) {
  if (kernel.kind() == Kernel::MAP)
    return kernel.steps().empty() ? "copy" : "map" + StepNames(kernel);
  if (kernel.kind() == Kernel::NORMALIZE) {
    return absl::StrCat(kernel.centered() ? "" : "rms_", "normalize",
                        kernel.has_scale() ? "+scale" : "", kernel.has_shift() ? "+shift" : "");
  }
  if (kernel.kind() == Kernel::REDUCE) {
    return absl::StrCat("reduce{", NameOf(static_cast<ReduceOp>(kernel.reduce_op())), "}");
  }
  if (kernel.kind() == Kernel::RECURRENT) {
    constexpr std::array<std::string_view, 5> kCells = {"rnn", "rnn+relu", "gru", "gru", "lstm"};
    return absl::StrCat(kernel.cell() < kCells.size() ? kCells[kernel.cell()] : "recurrent", "{",
                        kernel.reverse() ? "reverse " : "",
                        kernel.every_step() ? "steps}" : "last}");
  }
  if (kernel.kind() == Kernel::ROW_PRODUCT) {
    std::string name = "row_product";
    for (const uint32_t op : kernel.adjustments())
      absl::StrAppend(&name, "+", NameOf(static_cast<MapOp>(op)));
    const bool keeps_all =
        static_cast<RowProductSpec::Keep>(kernel.keep()) == RowProductSpec::Keep::kAll;
    return keeps_all ? name : name + "+top_k";
  }
  const bool has_tail = kernel.kind() == Kernel::DENSE && !kernel.steps().empty();
  const auto precision = static_cast<Precision>(kernel.precision());
  return absl::StrCat(kernel.log() ? "log_" : "",
                      precision == Precision::kFloat32 ? "" : absl::StrCat(NameOf(precision), "_"),
                      absl::AsciiStrToLower(Kernel::Kind_Name(kernel.kind())),
                      kernel.has_bias() ? "+bias" : "", kernel.relu() ? "+relu" : "",
                      has_tail ? "+map" + StepNames(kernel) : "");
}

class Describer {
 public:
  Describer(const Program& program, std::string_view device, absl::Span<const std::string> group)
      : program_(program), device_(device), group_(group) {}

  std::string Text() && {
    text_ = "init:\n";
    for (const Instruction& instruction : program_.init()) Add(instruction);
    text_ += "run:\n";
    for (int i = 0; i < program_.run_size(); ++i) {
      if (program_.has_row_wise() && std::cmp_equal(i, program_.row_wise().first_instruction())) {
        absl::StrAppend(&text_, "in tiles of ", Formula(program_, program_.row_wise().rows()),
                        ":\n");
      }
      Add(program_.run(i));
    }
    return std::move(text_);
  }

 private:
  const Buffer& BufferOf(const View& view) const {
    return program_.buffers(static_cast<int>(view.buffer()));
  }

  std::string Formulas(const google::protobuf::RepeatedField<uint32_t>& sizes) const {
    return absl::StrJoin(sizes, ", ",
                         [&](std::string* out, uint32_t size) { *out += Formula(program_, size); });
  }

  std::string Name(const View& view) const {
    const std::string& name = BufferOf(view).name();
    const std::string offset = Formula(program_, view.offset());
    return absl::StrCat(name.empty() ? absl::StrCat("%", view.buffer()) : name,
                        offset == "0" ? "" : "+" + offset, "[", Formulas(view.shape()), "]");
  }

  void Line(const View& output, std::string_view action, const std::vector<std::string>& operands,
            uint32_t member = 0) {
    const std::string_view device = member < group_.size() ? group_[member] : device_;
    absl::StrAppendFormat(&text_, "  %-6s %s = %s(%s)\n",
                          BufferOf(output).on_device() ? device : "cpu", Name(output), action,
                          absl::StrJoin(operands, ", "));
  }

  void Add(const TableLookup& lookup) {
    constexpr std::array<std::string_view, 3> kPooled = {"lookup{sum}", "lookup{mean}",
                                                         "lookup{max}"};
    const Table& table = program_.tables(static_cast<int>(lookup.table()));
    std::vector<std::string> operands = {table.name(), Name(lookup.ids())};
    if (lookup.has_offsets()) operands.push_back(Name(lookup.offsets()));
    if (lookup.has_weights()) operands.push_back(Name(lookup.weights()));
    const bool pooled = lookup.has_offsets() || lookup.ids().shape(0) != lookup.output().shape(0);
    Line(lookup.output(), pooled ? kPooled[lookup.pooling()] : "lookup", operands, table.device());
  }

  void Add(const Instruction& instruction) {
    if (instruction.has_launch()) {
      const Launch& launch = instruction.launch();
      std::vector<std::string> operands;
      for (const View& view : launch.inputs()) operands.push_back(Name(view));
      for (const View& view : launch.constants()) operands.push_back(Name(view));
      Line(launch.output(), KernelName(launch.kernel()), operands);
    } else if (instruction.has_transfer()) {
      const Transfer& transfer = instruction.transfer();
      Line(transfer.to(), BufferOf(transfer.to()).on_device() ? "upload" : "download",
           {Name(transfer.from())});
    } else if (instruction.has_write_sizes()) {
      Line(instruction.write_sizes().output(), "sizes",
           {Formulas(instruction.write_sizes().values())});
    }
    for (const TableLookup& lookup : instruction.lookups().lookups()) Add(lookup);
  }

  const Program& program_;
  std::string_view device_;
  absl::Span<const std::string> group_;
  std::string text_;
};

}  // namespace

std::string Describe(const Program& program, std::string_view device,
                     absl::Span<const std::string> group) {
  return Describer(program, device, group).Text();
}

}  // namespace larder::program
