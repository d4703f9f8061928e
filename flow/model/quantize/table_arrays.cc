#include "flow/model/quantize/table_arrays.h"

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "base/work_folder.h"

namespace larder {
namespace {

// Collects one part of each record, with no padding between the rows.
class ArrayPacker {
 public:
  // The part is `count` elements of `bits` bits, from the byte `offset` of a record on.
  ArrayPacker(size_t offset, int64_t count, int bits)
      : offset_(offset), count_(count), bits_(bits) {}

  size_t SizeFor(int64_t rows) const { return CeilDiv(rows * count_ * bits_, 8); }

  // A last half byte is held back until another block completes it, or `is_last` is set.
  absl::Status Add(absl::Span<const ps::RowRef> block, bool is_last, graph::ByteSink sink) {
    for (const ps::RowRef& row : block) {
      const std::byte* const from = row.data + offset_;
      if (count_ * bits_ % 8 == 0) {
        bytes_.insert(bytes_.end(), from, from + count_ * bits_ / 8);
        continue;
      }
      for (int64_t i = 0; i < count_; ++i, has_half_byte_ = !has_half_byte_) {
        if (!has_half_byte_) bytes_.emplace_back();
        PutCode(CodeAt(from, 4, i), 4, has_half_byte_ ? 1 : 0, &bytes_.back());
      }
    }
    const size_t whole = bytes_.size() - (has_half_byte_ && !is_last ? 1 : 0);
    LARDER_RETURN_IF_ERROR(sink({reinterpret_cast<const char*>(bytes_.data()), whole}));
    bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<ptrdiff_t>(whole));
    return absl::OkStatus();
  }

 private:
  size_t offset_;
  int64_t count_;
  int bits_;
  std::vector<std::byte> bytes_;
  bool has_half_byte_ = false;
};

// An array that waits in a file for its turn.
struct SpooledArray {
  absl::Status MoveInto(graph::ModelWriter& writer) {
    const auto size = static_cast<size_t>(file.size());
    LARDER_RETURN_IF_ERROR(file.Commit());
    LARDER_ASSIGN_OR_RETURN(File written, File::Open(file.path()));
    return writer.Replace(
        *tensor, size,
        graph::StreamOf({.size = size, .file = std::make_shared<const File>(std::move(written))}));
  }

  onnx::TensorProto* tensor;
  ArrayPacker packer;
  AtomicFile file;
};

}  // namespace

absl::Status WriteTableArrays(ps::RowStore& table, const TableArrays& arrays,
                              const std::string& folder,
                              absl::FunctionRef<absl::Status(int64_t)> count_rows,
                              graph::ModelWriter& writer) {
  const ps::TableSchema& schema = table.schema();
  const Quantization* const form = schema.type.quantization();
  const auto bits_of = [](DType type) { return static_cast<int>(8 * SizeOf(type)); };
  LARDER_ASSIGN_OR_RETURN(const WorkFolder work, WorkFolder::Create(folder));
  std::vector<SpooledArray> spooled;
  if (form != nullptr) {
    const Quantization::Layout layout = form->LayoutOf(schema.width);
    LARDER_ASSIGN_OR_RETURN(AtomicFile scales, AtomicFile::Create(work.PathOf("scales")));
    LARDER_ASSIGN_OR_RETURN(AtomicFile zeros, AtomicFile::Create(work.PathOf("zero_points")));
    spooled.push_back(
        {arrays.scales, {layout.scales, 1, bits_of(form->scale_type)}, std::move(scales)});
    spooled.push_back({arrays.zero_points, {layout.offsets, 1, form->bits}, std::move(zeros)});
  }
  ArrayPacker values(0, schema.width,
                     form != nullptr ? form->bits : bits_of(schema.type.element_type()));
  const auto stream = [&](graph::ByteSink sink) {
    return table.Scan([&](absl::Span<const ps::RowRef> block) {
      const bool is_last = block.back().id == schema.rows - 1;
      LARDER_RETURN_IF_ERROR(values.Add(block, is_last, sink));
      for (SpooledArray& array : spooled) {
        LARDER_RETURN_IF_ERROR(array.packer.Add(
            block, is_last, [&](std::string_view bytes) { return array.file.Append(bytes); }));
      }
      return count_rows(std::ssize(block));
    });
  };
  LARDER_RETURN_IF_ERROR(writer.Replace(*arrays.values, values.SizeFor(schema.rows), stream));
  for (SpooledArray& array : spooled) LARDER_RETURN_IF_ERROR(array.MoveInto(writer));
  return absl::OkStatus();
}

}  // namespace larder
