// The CUDA kernels that pool, update and swap table rows, as device/row_kernels.h specifies.
// Neighbouring threads take neighbouring parts of a row, so that memory accesses coalesce.

#ifndef LARDER_DEVICE_CUDA_KERNELS_ROWS_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_ROWS_CUH_

#include "device/cuda/kernels/arithmetic.cuh"
#include "device/cuda/kernels/memory.cuh"
#include "device/cuda/kernels/team.cuh"

namespace larder::cuda {

__device__ inline DeviceAddress AddressOfRow(const DeviceRowList& rows, Int index) {
  return rows.base + static_cast<DeviceAddress>(index) * rows.byte_stride;
}

// The columns of a row of floats that one thread pools, as they lie in memory.
template <typename Element>
struct FloatColumns {
  __device__ void Load(const DeviceRowFormat& /*format*/, DeviceAddress row, Int column,
                       int count) {
    elements = LoadQuad<Element>(Advance<Element>(row, column), 1, count);
  }
  __device__ float Value(int i) const { return Widen(elements[i]); }

  Quad<Element> elements;
};

// The same for a quantised row. Its codes are padded to whole words, so a quad's codes are always
// there to be loaded at once, and they lie in one block.
template <int kBits>
struct QuantizedColumns {
  __device__ void Load(const DeviceRowFormat& format, DeviceAddress row, Int column,
                       int /*count*/) {
    codes = kBits == 8 ? At<Uint32>(row + column) : At<Uint16>(row + column / 2);
    const int block = static_cast<int>(column) / format.block_size;
    const auto number_at = [&](int start) {
      return format.has_float16_scales ? Widen(At<Float16>(row + start, block))
                                       : At<float>(row + start, block);
    };
    scale = number_at(format.scales);
    const bool has_bias = format.offset == DeviceRowFormat::kBias;
    bias = has_bias ? number_at(format.offsets) : -0.0F;
    zero_point = has_bias ? 0 : 1 << (kBits - 1);
    if (format.offset == DeviceRowFormat::kZeroPoint)
      zero_point = At<Uint8>(row + format.offsets, block);
  }
  __device__ float Value(int i) const {
    const auto code = static_cast<int>(codes >> (i * kBits) & ((1 << kBits) - 1));
    return fma(static_cast<float>(code - zero_point), scale, bias);
  }

  Uint32 codes;
  int zero_point;
  float scale;
  float bias;
};

// Pools `count` columns of the rows [begin, end), in list order.
template <typename Columns>
__device__ Quad<float> PoolColumns(const TablePooling& table, Int begin, Int end, Int column,
                                   int count) {
  // The loads of this many rows are issued before the first is waited for.
  constexpr int kRowsInFlight = 4;
  const bool is_weighted = table.weights != 0;
  Quad<float> total = {};
  Int taken = 0;
  for (Int first = begin; first < end; first += kRowsInFlight) {
    Int indices[kRowsInFlight];
    Columns rows[kRowsInFlight] = {};
#pragma unroll
    for (int r = 0; r < kRowsInFlight; ++r) {
      indices[r] = DeviceRowList::kNone;
      if (first + r < end) indices[r] = At<Int>(table.rows.indices, first + r);
    }
#pragma unroll
    for (int r = 0; r < kRowsInFlight; ++r) {
      if (indices[r] == DeviceRowList::kNone) continue;
      rows[r].Load(table.format, AddressOfRow(table.rows, indices[r]), column, count);
    }
#pragma unroll
    for (int r = 0; r < kRowsInFlight; ++r) {
      if (indices[r] == DeviceRowList::kNone) continue;
      const float weight = is_weighted ? At<float>(table.weights, first + r) : 1.0F;
#pragma unroll
      for (int i = 0; i < kQuadSize; ++i) {
        const float value = rows[r].Value(i);
        if (taken == 0) {
          total[i] = is_weighted ? value * weight : value;  // Arithmetic would change a NaN's bits.
        } else {
          total[i] = table.is_max ? Max(total[i], value * weight) : fma(value, weight, total[i]);
        }
      }
      ++taken;
    }
  }
  if (table.is_mean && taken > 1) {
#pragma unroll
    for (int i = 0; i < kQuadSize; ++i) total[i] /= static_cast<float>(taken);
  }
  return total;
}

__device__ inline Quad<float> PoolInAnyFormat(const TablePooling& table, Int begin, Int end,
                                              Int column, int count) {
  switch (table.format.kind) {
    case DeviceRowFormat::kFloat16:
      return PoolColumns<FloatColumns<Float16>>(table, begin, end, column, count);
    case DeviceRowFormat::kBfloat16:
      return PoolColumns<FloatColumns<Bfloat16>>(table, begin, end, column, count);
    case DeviceRowFormat::kInt8:
      return PoolColumns<QuantizedColumns<8>>(table, begin, end, column, count);
    case DeviceRowFormat::kInt4:
      return PoolColumns<QuantizedColumns<4>>(table, begin, end, column, count);
    default:
      return PoolColumns<FloatColumns<float>>(table, begin, end, column, count);
  }
}

// Copies `count` columns of the one row of a bag, in a format that cannot be pooled.
__device__ inline void CopyColumns(const TablePooling& table, Int bag, Int column, int count) {
  const int size = table.format.copied_size;
  const DeviceAddress from =
      AddressOfRow(table.rows, At<Int>(table.rows.indices, bag)) + column * size;
  const DeviceAddress to = table.output + (bag * table.output_stride + column) * size;
  for (int i = 0; i < count * size; ++i) At<Uint8>(to, i) = At<Uint8>(from, i);
}

__device__ inline void PoolBags(const TablePooling& table) {
  const Int quads = CeilDiv(table.width, kQuadSize);
  const Int even_size = table.rows.count / table.bag_count;
  for (Int item = ThreadInGrid(); item < table.bag_count * quads; item += ThreadsInGrid()) {
    const Int bag = item / quads;
    const Int column = (item - bag * quads) * kQuadSize;
    Int begin = bag * even_size;
    Int end = begin + even_size;
    if (table.bag_starts != 0) {
      begin = At<Int>(table.bag_starts, bag);
      end = bag + 1 < table.bag_count ? At<Int>(table.bag_starts, bag + 1) : table.rows.count;
    }
    const int count = QuadCount(table.width - column);
    if (table.format.kind == DeviceRowFormat::kCopied) {
      CopyColumns(table, bag, column, count);
    } else {
      StoreQuad(Advance<float>(table.output, bag * table.output_stride + column), 1, count,
                PoolInAnyFormat(table, begin, end, column, count));
    }
  }
}

__device__ inline float WithDecay(const TableUpdate& table, float gradient, float weight) {
  return table.weight_decay == 0 ? gradient : gradient + table.weight_decay * weight;
}

// Each of a row's threads takes the columns of one of the host's running sums. Threads past the
// last row get no columns, so that every thread of the block reaches every Exchange.
__device__ inline void UpdateRowWise(const TableUpdate& table) {
  constexpr int kThreads = TableUpdate::kRowWiseThreads;
  const int rank = threadIdx.x % kThreads;
  for (Int first = Int{blockIdx.x} * kBlockSize; first < table.rows.count * kThreads;
       first += ThreadsInGrid()) {
    const Int row = (first + threadIdx.x) / kThreads;
    const bool has_row = row < table.rows.count;
    const Int width = has_row ? table.width : 0;
    const DeviceAddress record =
        has_row ? AddressOfRow(table.rows, At<Int>(table.rows.indices, row)) : 0;
    const auto gradient_at = [&](Int column) {
      return WithDecay(table, At<float>(table.gradients, row * width + column),
                       At<float>(record, column));
    };
    float squares = 0;
    for (Int column = rank; column < width; column += kThreads) {
      const float gradient = gradient_at(column);
      squares += gradient * gradient;
    }
    // Only the first thread meets the sums in order, so it alone finds the row's rate.
    float total = squares;
#pragma unroll
    for (int other = 1; other < kThreads; ++other) total += Exchange(squares, other);
    float rate = 0;
    if (has_row && rank == 0) {
      const float state = At<float>(record, width) + total / static_cast<float>(width);
      At<float>(record, width) = state;
      rate = table.rate / (sqrt(state) + table.epsilon);
    }
#pragma unroll
    for (int bit = 1; bit < kThreads; bit *= 2) rate += Exchange(rate, bit);
    for (Int column = rank; column < width; column += kThreads)
      At<float>(record, column) -= rate * gradient_at(column);
  }
}

__device__ inline void UpdateRows(const TableUpdate& table) {
  if (table.kind == TableUpdate::kRowWiseAdagrad) return UpdateRowWise(table);
  const Int quads = CeilDiv(table.width, kQuadSize);
  for (Int item = ThreadInGrid(); item < table.rows.count * quads; item += ThreadsInGrid()) {
    const Int row = item / quads;
    const Int column = (item - row * quads) * kQuadSize;
    const int count = QuadCount(table.width - column);
    const DeviceAddress record = AddressOfRow(table.rows, At<Int>(table.rows.indices, row));
    // Replaces each element of this thread's quad by `function(element, i)`. Part 0 of the record
    // is the row's values, and the later parts are its optimizer state.
    const auto change = [&](int part, auto function) {
      const DeviceAddress address = Advance<float>(record, part * table.width + column);
      Quad<float> quad = LoadQuad<float>(address, 1, count);
#pragma unroll
      for (int i = 0; i < kQuadSize; ++i) quad[i] = function(quad[i], i);
      StoreQuad(address, 1, count, quad);
      return quad;
    };
    Quad<float> gradient =
        LoadQuad<float>(Advance<float>(table.gradients, row * table.width + column), 1, count);
    if (table.weight_decay != 0) {
      const Quad<float> weights = LoadQuad<float>(Advance<float>(record, column), 1, count);
#pragma unroll
      for (int i = 0; i < kQuadSize; ++i) gradient[i] = WithDecay(table, gradient[i], weights[i]);
    }
    Quad<float> direction = gradient;
    Quad<float> square = {};
    if (table.kind == TableUpdate::kAdagrad) {
      square = change(1, [&](float s, int i) { return s + gradient[i] * gradient[i]; });
    } else if (table.kind == TableUpdate::kAdam) {
      direction =
          change(1, [&](float m, int i) { return m + (gradient[i] - m) * table.mean_share; });
      square = change(2, [&](float s, int i) {
        return s + (gradient[i] * gradient[i] - s) * table.square_share;
      });
    }
    change(0, [&](float w, int i) {
      if (table.kind == TableUpdate::kSgd) return w - table.rate * direction[i];
      return w - table.rate * (direction[i] / (sqrt(square[i]) + table.epsilon));
    });
  }
}

__device__ inline void SwapRows(const SwapArguments& arguments) {
  static_assert(sizeof(Quad<Uint32>) == kSwapChunkBytes);
  const Int chunks = CeilDiv(arguments.row_size, kSwapChunkBytes);
  for (Int item = ThreadInGrid(); item < arguments.rows.count * chunks; item += ThreadsInGrid()) {
    const Int row = item / chunks;
    const Int offset = (item - row * chunks) * kSwapChunkBytes;
    const auto size = static_cast<int>(Min(arguments.row_size - offset, Int{kSwapChunkBytes}));
    const DeviceAddress slot =
        AddressOfRow(arguments.rows, At<Int>(arguments.rows.indices, row)) + offset;
    const DeviceAddress packed = arguments.packed + row * arguments.row_size + offset;
    const DeviceAddress from = arguments.into_rows ? packed : slot;
    const DeviceAddress to = arguments.into_rows ? slot : packed;
    if ((from | to | size) % 4 == 0) {
      StoreQuad(to, 1, size / 4, LoadQuad<Uint32>(from, 1, size / 4));
    } else {
      for (int i = 0; i < size; ++i) At<Uint8>(to, i) = At<Uint8>(from, i);
    }
  }
}

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_ROWS_CUH_
