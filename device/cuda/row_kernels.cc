#include "device/cuda/row_kernels.h"

#include <algorithm>

#include "base/status.h"
#include "device/cuda/kernel_source.h"
#include "device/cuda/kernels/arguments.h"
#include "device/cuda/stream.h"
#include "device/update_row.h"

namespace larder::cuda {
namespace {

static_assert(DeviceRowList::kNone == kNoRow);

DeviceRowList RowsOf(const RowList& list) {
  return {list.base, list.stride, AddressOf(list.indices), list.count};
}

DeviceRowFormat FormatOf(const RowFormat& format, int64_t width) {
  static_assert(static_cast<int>(Quantization::Offset::kZeroPoint) == DeviceRowFormat::kZeroPoint);
  static_assert(static_cast<int>(Quantization::Offset::kBias) == DeviceRowFormat::kBias);
  if (const Quantization* form = format.quantization()) {
    const Quantization::Layout layout = form->LayoutOf(width);
    return {.kind = form->bits == 8 ? DeviceRowFormat::kInt8 : DeviceRowFormat::kInt4,
            .offset = static_cast<DeviceRowFormat::Offset>(form->offset),
            .has_float16_scales = form->scale_type == DType::kFloat16,
            .block_size = static_cast<int>(layout.block_size),
            .scales = static_cast<int>(layout.scales),
            .offsets = static_cast<int>(layout.offsets)};
  }
  if (format == DType::kFloat32) return {.kind = DeviceRowFormat::kFloat32};
  if (format == DType::kFloat16) return {.kind = DeviceRowFormat::kFloat16};
  if (format == DType::kBfloat16) return {.kind = DeviceRowFormat::kBfloat16};
  return {.kind = DeviceRowFormat::kCopied,
          .copied_size = static_cast<uint8_t>(SizeOf(format.element_type()))};
}

TablePooling TableOf(const PoolTask& task) {
  return {.rows = RowsOf(task.rows),
          .format = FormatOf(task.row_type, task.width),
          .width = task.width,
          .bag_starts = AddressOf(task.bag_starts),
          .bag_count = task.bag_count,
          .weights = AddressOf(task.weights),
          .output = AddressOf(task.output),
          .output_stride = task.output_stride,
          .is_mean = task.pooling == Pooling::kMean,
          .is_max = task.pooling == Pooling::kMax};
}

TableUpdate TableOf(const UpdateTask& task) {
  static_assert(static_cast<int>(UpdateRule::Kind::kAdagrad) == TableUpdate::kAdagrad);
  static_assert(static_cast<int>(UpdateRule::Kind::kAdam) == TableUpdate::kAdam);
  static_assert(static_cast<int>(UpdateRule::Kind::kRowWiseAdagrad) ==
                TableUpdate::kRowWiseAdagrad);
  static_assert(TableUpdate::kRowWiseThreads == kRowWiseSums);
  return {.rows = RowsOf(task.rows),
          .width = task.width,
          .gradients = AddressOf(task.gradients),
          .kind = static_cast<TableUpdate::Kind>(task.rule.kind),
          .rate = task.rule.rate,
          .epsilon = task.rule.epsilon,
          .mean_share = task.rule.mean_share,
          .square_share = task.rule.square_share,
          .weight_decay = task.rule.weight_decay};
}

int64_t QuadsIn(int64_t width) { return (width + kQuadSize - 1) / kQuadSize; }

int64_t ThreadsFor(const PoolTask& task) { return task.bag_count * QuadsIn(task.width); }

int64_t ThreadsFor(const UpdateTask& task) {
  const bool row_wise = task.rule.kind == UpdateRule::Kind::kRowWiseAdagrad && task.width > 0;
  return task.rows.count * (row_wise ? TableUpdate::kRowWiseThreads : QuadsIn(task.width));
}

// The tables are passed in the kernel's parameters, so each launch handles as many tables as fit.
template <typename Table, typename Task>
void LaunchForTables(Stream& stream, const Function& function, absl::Span<const Task> tasks) {
  TableArguments<Table> arguments = {};
  for (auto task = tasks.begin(); task != tasks.end();) {
    Grid grid = {.rows = 0};
    for (; task != tasks.end() && grid.rows < arguments.kCapacity; ++task) {
      const int64_t threads = ThreadsFor(*task);
      if (threads == 0) continue;
      arguments.tables[grid.rows++] = TableOf(*task);
      grid.columns = std::max(grid.columns, Grid::ForThreads(threads).columns);
    }
    CudaStream::From(stream).Launch(function, grid, &arguments);
  }
}

class CudaRowKernels final : public RowKernels {
 public:
  explicit CudaRowKernels(const RowFunctions& functions) : functions_(functions) {}

  void Pool(Stream& stream, absl::Span<const PoolTask> tasks) override {
    LaunchForTables<TablePooling>(stream, functions_.pool, tasks);
  }

  void Update(Stream& stream, absl::Span<const UpdateTask> tasks) override {
    LaunchForTables<TableUpdate>(stream, functions_.update, tasks);
  }

  void SwapIn(Stream& stream, const std::byte* packed, RowList rows, size_t row_size) override {
    Swap(stream, {RowsOf(rows), AddressOf(packed), static_cast<Int>(row_size), /*into_rows=*/true});
  }

  void SwapOut(Stream& stream, RowList rows, std::byte* packed, size_t row_size) override {
    Swap(stream,
         {RowsOf(rows), AddressOf(packed), static_cast<Int>(row_size), /*into_rows=*/false});
  }

 private:
  void Swap(Stream& stream, const SwapArguments& arguments) const {
    const Int chunks = (arguments.row_size + kSwapChunkBytes - 1) / kSwapChunkBytes;
    CudaStream::From(stream).Launch(functions_.swap,
                                    Grid::ForThreads(arguments.rows.count * chunks), &arguments);
  }

  const RowFunctions& functions_;
};

}  // namespace

absl::StatusOr<RowFunctions> RowFunctions::Load(FunctionLoader& loader) {
  RowFunctions functions;
  LARDER_ASSIGN_OR_RETURN(functions.pool, loader.Load(PoolSource()));
  LARDER_ASSIGN_OR_RETURN(functions.update, loader.Load(UpdateSource()));
  LARDER_ASSIGN_OR_RETURN(functions.swap, loader.Load(SwapSource()));
  return functions;
}

std::unique_ptr<RowKernels> MakeRowKernels(const RowFunctions& functions) {
  return std::make_unique<CudaRowKernels>(functions);
}

}  // namespace larder::cuda
