#include "device/ascend/row_kernels.h"

#include <cstdint>
#include <vector>

#include "device/ascend/stream.h"

namespace larder::ascend {
namespace {

// A run of rows that are adjacent both on the device and in the packed buffer, so one copy moves
// them all.
struct RowRun {
  std::byte* on_device = nullptr;
  size_t offset = 0;
  size_t size = 0;
};

std::vector<RowRun> RunsOf(const RowList& rows, size_t row_size) {
  std::vector<RowRun> runs;
  for (int64_t i = 0; i < rows.count; ++i) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    auto* const row = reinterpret_cast<std::byte*>(
        rows.base + static_cast<uintptr_t>(rows.indices[i]) * rows.stride);
    if (runs.empty() || runs.back().on_device + runs.back().size != row)
      runs.push_back({row, i * row_size});
    runs.back().size += row_size;
  }
  return runs;
}

class AscendRowKernels final : public RowKernels {
 public:
  bool computes_on_rows() const override { return false; }
  void Pool(Stream& stream, absl::Span<const PoolTask> /*tasks*/) override { Refuse(stream); }
  void Update(Stream& stream, absl::Span<const UpdateTask> /*tasks*/) override { Refuse(stream); }

  void SwapIn(Stream& stream, const std::byte* packed, RowList rows, size_t row_size) override {
    std::vector<AscendStream::Piece> pieces;
    for (const RowRun& run : RunsOf(rows, row_size))
      pieces.push_back({run.on_device, packed + run.offset, run.size});
    AscendStream::From(stream).CopyEach(CopyKind::kHostToDevice, pieces);
  }

  void SwapOut(Stream& stream, RowList rows, std::byte* packed, size_t row_size) override {
    std::vector<AscendStream::Piece> pieces;
    for (const RowRun& run : RunsOf(rows, row_size))
      pieces.push_back({packed + run.offset, run.on_device, run.size});
    AscendStream::From(stream).CopyEach(CopyKind::kDeviceToHost, pieces);
  }

 private:
  static void Refuse(Stream& stream) {
    AscendStream::From(stream).Fail(
        absl::UnimplementedError("Larder has no kernels for Ascend devices"));
  }
};

}  // namespace

std::unique_ptr<RowKernels> MakeRowKernels() { return std::make_unique<AscendRowKernels>(); }

}  // namespace larder::ascend
