#include "flow/program/verify.h"

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/row_kernels.h"
#include "device/tensor.h"
#include "flow/program/kernel_codec.h"
#include "flow/program/operands.h"
#include "flow/program/program_signature.h"

namespace larder::program {
namespace {

using Sizes = google::protobuf::RepeatedField<uint32_t>;
using Section = google::protobuf::RepeatedPtrField<Instruction>;

constexpr std::string_view kNotConstant = "what must be constant depends on the inputs";

absl::Status Require(bool condition, std::string_view complaint) {
  return condition ? absl::OkStatus() : absl::InvalidArgumentError(complaint);
}

bool IsStringInput(const Buffer& buffer) {
  return buffer.kind() == Buffer::INPUT && buffer.type() == static_cast<uint32_t>(DType::kString);
}

// Each check may rely on those before it.
class Verifier {
 public:
  explicit Verifier(const Program& program) : program_(program) {}

  absl::Status Check() {
    LARDER_RETURN_IF_ERROR(CheckSizes());
    for (const Buffer& buffer : program_.buffers()) LARDER_RETURN_IF_ERROR(CheckBuffer(buffer));
    LARDER_RETURN_IF_ERROR(CheckInputs());
    for (const Table& table : program_.tables()) LARDER_RETURN_IF_ERROR(CheckTable(table));
    LARDER_RETURN_IF_ERROR(CheckSection(program_.init(), /*init=*/true));
    LARDER_RETURN_IF_ERROR(CheckSection(program_.run(), /*init=*/false));
    LARDER_RETURN_IF_ERROR(CheckBags());
    if (program_.has_row_wise()) LARDER_RETURN_IF_ERROR(CheckRowWise(program_.row_wise()));
    return Require(std::ranges::find(written_, false) == written_.end(),
                   "a buffer is never written");
  }

 private:
  bool IsSize(uint32_t index) const { return index < varies_.size(); }
  bool AreSizes(const Sizes& sizes) const {
    return std::ranges::all_of(sizes, [&](uint32_t size) { return IsSize(size); });
  }
  bool AnyVaries(const Sizes& sizes) const {
    return std::ranges::any_of(sizes, [&](uint32_t size) { return varies_[size]; });
  }
  const Buffer& BufferOf(const View& view) const {
    return program_.buffers(static_cast<int>(view.buffer()));
  }
  DType TypeOf(const View& view) const { return static_cast<DType>(BufferOf(view).type()); }

  absl::Status CheckSizes() {
    for (const Size& size : program_.sizes()) {
      const bool leaf = size.kind() == Size::CONSTANT || size.kind() == Size::SYMBOL;
      LARDER_RETURN_IF_ERROR(Require(Size::Kind_IsValid(size.kind()) &&
                                         (leaf || (IsSize(size.left()) && IsSize(size.right()))),
                                     "malformed size"));
      varies_.push_back(leaf ? size.kind() == Size::SYMBOL
                             : varies_[size.left()] || varies_[size.right()]);
    }
    for (const Requirement& requirement : program_.requirements()) {
      LARDER_RETURN_IF_ERROR(Require(IsSize(requirement.left()) && IsSize(requirement.right()),
                                     "malformed requirement"));
    }
    return absl::OkStatus();
  }

  absl::Status CheckBuffer(const Buffer& buffer) {
    // An input may hold strings. No instruction reads it, but its shape can set symbols.
    if (!IsStringInput(buffer)) LARDER_RETURN_IF_ERROR(DecodeType(buffer.type()).status());
    LARDER_RETURN_IF_ERROR(Require(Buffer::Kind_IsValid(buffer.kind()) &&
                                       buffer.shape_size() <= kMaxRank && AreSizes(buffer.shape()),
                                   "malformed buffer"));
    const bool named = buffer.kind() != Buffer::CONSTANT && buffer.kind() != Buffer::SCRATCH;
    const bool fixed = buffer.kind() == Buffer::WEIGHT || buffer.kind() == Buffer::CONSTANT;
    if (buffer.kind() == Buffer::TABLE) {
      written_.push_back(true);
      return Require(std::ranges::any_of(program_.tables(),
                                         [&](const Table& table) {
                                           return table.name() == buffer.name() &&
                                                  !table.multiplied_by().empty();
                                         }),
                     "a buffer names no table that is multiplied");
    }
    LARDER_RETURN_IF_ERROR(
        Require(!(named && buffer.on_device()), "a named buffer is on the device"));
    written_.push_back(buffer.kind() == Buffer::INPUT || buffer.kind() == Buffer::WEIGHT);
    return Require(!(fixed && AnyVaries(buffer.shape())), "the shape of a constant varies");
  }

  absl::Status CheckInputs() const {
    std::vector<bool> known;
    for (const Size& size : program_.sizes()) known.push_back(size.kind() != Size::SYMBOL);
    uint32_t inputs = 0;
    for (const Buffer& buffer : program_.buffers()) {
      if (buffer.kind() != Buffer::INPUT) continue;
      ++inputs;
      for (const uint32_t size : buffer.shape()) {
        const Size::Kind kind = program_.sizes(static_cast<int>(size)).kind();
        LARDER_RETURN_IF_ERROR(Require(kind == Size::CONSTANT || kind == Size::SYMBOL,
                                       "an input's size is a formula"));
        known[size] = true;
      }
      LARDER_RETURN_IF_ERROR(Require(buffer.row_axis() < std::max(buffer.shape_size(), 1),
                                     "an input lacks its row axis"));
    }
    for (const Bag& bag : program_.bags()) {
      LARDER_RETURN_IF_ERROR(
          Require(bag.offsets() < inputs && bag.values() < inputs, "a bag names no input"));
    }
    for (const Field& field : program_.fields()) {
      LARDER_RETURN_IF_ERROR(
          Require(field.input() < inputs && field.begin() >= 0 && field.begin() <= field.end(),
                  "malformed field"));
    }
    return Require(std::ranges::find(known, false) == known.end(), "no input sets a symbol");
  }

  absl::Status CheckBags() const {
    const Signature signature = SignatureOf(program_);
    const auto is_whole = [&](const BagSpec& bag) { return HasWholeOffsets(signature, bag); };
    return Require(std::ranges::all_of(signature.bags, is_whole), "a bag misfits its offsets");
  }

  absl::Status CheckTable(const Table& table) const {
    LARDER_ASSIGN_OR_RETURN(const DType type, DecodeType(table.type()));
    LARDER_RETURN_IF_ERROR(ByteSizeOf(type, {table.rows(), table.width()}).status());
    return Require(type != DType::kString && table.width() > 0 &&
                       std::cmp_less(table.device(), std::max(program_.devices_size(), 1)),
                   "malformed table");
  }

  absl::Status CheckSection(const Section& section, bool init) {
    for (int i = 0; i < section.size(); ++i) {
      absl::Status status;
      ForEachOperand(section[i], [&](const View& view, Access access) {
        if (status.ok()) status = CheckOperand(view, access, init);
      });
      if (status.ok()) status = CheckAction(section[i], init);
      if (!status.ok()) return Annotate(status, absl::StrCat(init ? "init" : "run", " step ", i));
    }
    return absl::OkStatus();
  }

  absl::Status CheckRowWise(const RowWise& row_wise) const {
    const Section& run = program_.run();
    return Require(IsSize(row_wise.rows()) &&
                       program_.sizes(static_cast<int>(row_wise.rows())).kind() == Size::SYMBOL &&
                       row_wise.first_instruction() <= static_cast<uint32_t>(run.size()) &&
                       std::none_of(run.begin() + row_wise.first_instruction(), run.end(),
                                    std::mem_fn(&Instruction::has_lookups)),
                   "malformed row-wise part");
  }

  absl::Status CheckOperand(const View& view, Access access, bool init) {
    LARDER_RETURN_IF_ERROR(Require(view.buffer() < written_.size() && IsSize(view.offset()) &&
                                       view.shape_size() <= kMaxRank &&
                                       view.shape_size() == view.strides_size() &&
                                       AreSizes(view.shape()) && AreSizes(view.strides()),
                                   "malformed view"));
    LARDER_RETURN_IF_ERROR(Require(!IsStringInput(BufferOf(view)), "strings are read"));
    const Buffer::Kind kind = BufferOf(view).kind();
    if (init || access == Access::kPrepare) {
      const bool fixed = (kind == Buffer::WEIGHT || kind == Buffer::CONSTANT) &&
                         !varies_[view.offset()] && !AnyVaries(view.shape()) &&
                         !AnyVaries(view.strides());
      LARDER_RETURN_IF_ERROR(Require(fixed, kNotConstant));
    }
    if (access != Access::kWrite) {
      return Require(written_[view.buffer()], "a buffer is read before it is written");
    }
    written_[view.buffer()] = true;
    return Require(
        init ? kind == Buffer::CONSTANT : kind == Buffer::SCRATCH || kind == Buffer::OUTPUT,
        "a read-only buffer is written");
  }

  absl::Status CheckAction(const Instruction& instruction, bool init) const {
    switch (instruction.action_case()) {
      case Instruction::kLaunch:
        return CheckLaunch(instruction, init);
      case Instruction::kTransfer: {
        const Buffer& from = BufferOf(instruction.transfer().from());
        const Buffer& to = BufferOf(instruction.transfer().to());
        return Require(from.on_device() != to.on_device() && from.type() == to.type(),
                       "malformed transfer");
      }
      case Instruction::kWriteSizes: {
        const View& output = instruction.write_sizes().output();
        const Sizes& values = instruction.write_sizes().values();
        LARDER_RETURN_IF_ERROR(Require(
            AreSizes(values) && TypeOf(output) == DType::kInt64 && !BufferOf(output).on_device(),
            "malformed list of sizes"));
        return Require(!(init && AnyVaries(values)), kNotConstant);
      }
      case Instruction::kLookups:
        for (const TableLookup& lookup : instruction.lookups().lookups()) {
          LARDER_RETURN_IF_ERROR(CheckLookup(lookup));
        }
        return Require(!init, "the init section reads a table");
      case Instruction::ACTION_NOT_SET:
        break;
    }
    return absl::InvalidArgumentError("an instruction does nothing");
  }

  absl::Status CheckLaunch(const Instruction& instruction, bool init) const {
    const Launch& launch = instruction.launch();
    LARDER_RETURN_IF_ERROR(DecodeKernel(launch.kernel()).status());
    bool together = true;
    ForEachOperand(instruction, [&](const View& view, Access) {
      together &= BufferOf(view).on_device() == BufferOf(launch.output()).on_device();
    });
    LARDER_RETURN_IF_ERROR(Require(together, "a kernel's operands lie apart"));
    return Require(!init || launch.constants().empty(),
                   "a kernel of the init section has constants");
  }

  absl::Status CheckLookup(const TableLookup& lookup) const {
    const auto is_host_vector = [&](const View& view, DType type) {
      return view.shape_size() == 1 && !BufferOf(view).on_device() && TypeOf(view) == type;
    };
    const auto is_integers = [&](const View& view) {
      return is_host_vector(view, DType::kInt64) || is_host_vector(view, DType::kInt32);
    };
    LARDER_RETURN_IF_ERROR(
        Require(std::cmp_less(lookup.table(), program_.tables_size()), "malformed lookup"));
    const RowFormat format =
        static_cast<DType>(program_.tables(static_cast<int>(lookup.table())).type());
    return Require(
        (format.can_pool() ||
         !(lookup.has_offsets() || lookup.has_weights() || lookup.has_padding_id())) &&
            is_integers(lookup.ids()) && (!lookup.has_offsets() || is_integers(lookup.offsets())) &&
            (!lookup.has_weights() || is_host_vector(lookup.weights(), DType::kFloat32)) &&
            lookup.pooling() <= static_cast<uint32_t>(Pooling::kMax) &&
            lookup.output().shape_size() == 2 && TypeOf(lookup.output()) == format.value_type() &&
            IsSize(lookup.bags_per_row()) && IsSize(lookup.row_count()),
        "malformed lookup");
  }

  const Program& program_;
  std::vector<bool> varies_;   // For each size: whether it depends on a symbol.
  std::vector<bool> written_;  // For each buffer.
};

}  // namespace

absl::Status Verify(const Program& program) {
  return Annotate(Verifier(program).Check(), "invalid program");
}

}  // namespace larder::program
