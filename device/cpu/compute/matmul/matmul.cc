#include "device/cpu/compute/matmul/matmul.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "base/numbers/rounding.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/compute/matmul/matrix_stack.h"
#include "device/cpu/compute/matmul/vector_products.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

// A piece, the unit of work for a thread, is a range of rows of one panel of one product. Each
// piece packs its panel again, so pieces are made as tall as these limits allow while each thread
// still gets a few pieces.
constexpr int64_t kMinRowsPerPiece = 192;
constexpr int64_t kMaxRowsPerPiece = 1024;
constexpr int64_t kPiecesPerThread = 3;
// Up to this many rows, taking dot products with the columns of a transposed b beats packing it.
constexpr int64_t kMostRowsOfDots = 3;
constexpr int64_t kFewestDots = 16;
// What starting a piece costs, in the units of ForRanges.
constexpr int64_t kPieceCost = 128;

template <typename T>
void MultiplyWithoutSimd(const Product<T>& product) {
  for (int64_t i = 0; i < product.m; ++i) {
    for (int64_t j = 0; j < product.n; ++j) product.c(i, j) = 0;
    for (int64_t l = 0; l < product.k; ++l) {
      const T left = product.a(i, l);
      for (int64_t j = 0; j < product.n; ++j) {
        product.c(i, j) = Add(product.c(i, j), Multiply(left, product.b(l, j)));
      }
    }
  }
}

bool HasContiguousDots(const Product<float>& product) {
  return product.a.column_stride == 1 && (product.b.row_stride == 1 || product.k == 1);
}

void MultiplyFloats(const Product<float>& piece) {
  if (piece.n == 1 && HasContiguousDots(piece)) {
    DotRows(piece.m, piece.k, piece.a, {piece.b.data, 0}, piece.c);
  } else if (piece.m <= kMostRowsOfDots && piece.n >= kFewestDots && piece.b.column_stride != 1 &&
             HasContiguousDots(piece)) {
    for (int64_t row = 0; row < piece.m; ++row) {
      DotRows(piece.n, piece.k, piece.b.Transposed(), {piece.a.From(row, 0).data, 0},
              piece.c.From(row, 0).Transposed());
    }
  } else if (piece.m == 1 && piece.b.column_stride == 1 && piece.c.column_stride == 1) {
    SumWeightedRows(piece);
  } else if (piece.c.column_stride == 1) {
    MultiplyUnpacked(piece);
  } else {
    MultiplyWithoutSimd(piece);
  }
}

// The operands of a launch. They can be rearranged into equivalent products that are quicker.
struct Stacks {
  template <typename T>
  Product<T> At(const ItemCursor& item) const {
    return {RowsOf(c),
            ColumnsOf(a),
            ColumnsOf(c),
            item.MatrixOf<const T>(a),
            item.MatrixOf<const T>(b),
            item.MatrixOf<T>(c)};
  }

  // b' * a' -> c'.
  void Transpose() {
    std::swap(a, b);
    for (TensorView* view : {&a, &b, &c}) {
      std::swap(view->sizes[view->rank - 2], view->sizes[view->rank - 1]);
      std::swap(view->strides[view->rank - 2], view->strides[view->rank - 1]);
    }
  }

  // Products that share their b become one taller product, which packs b once.
  void JoinProductsThatShareB() {
    for (int axis = c.rank - 3; axis >= 0; --axis) {
      if (c.sizes[axis] == 1 || b.strides[axis] != 0 || !ContinuesRows(a, axis) ||
          !ContinuesRows(c, axis))
        continue;
      FoldIntoRows(a, axis);
      FoldIntoRows(c, axis);
      b.sizes[axis] = 1;
    }
  }

  TensorView a;
  TensorView b;
  TensorView c;
};

// Whether the transposed product suits the vectorised kernels better than the product itself.
bool PrefersTransposed(const Product<float>& product) {
  if (HasContiguousDots(product) && (product.m == 1 || product.n == 1)) return product.n != 1;
  const bool has_contiguous_columns = product.m == 1 || product.c.row_stride == 1;
  return has_contiguous_columns && (product.n == 1 || product.c.column_stride != 1);
}

void Rearrange(Stacks& stacks) {
  stacks.JoinProductsThatShareB();
  if (ColumnsOf(stacks.c) == 1) {
    stacks.Transpose();
    stacks.JoinProductsThatShareB();
    stacks.Transpose();
  }
  if (PrefersTransposed(stacks.At<float>({stacks.c, 0}))) stacks.Transpose();
}

// If each product is one dot product, computes those along the longest leading axis together.
bool MultiplyAsDots(Stacks stacks, ThreadPool& pool) {
  // So many dot products make one unit of work.
  constexpr int64_t kBand = 64;
  const Product<float> first = stacks.At<float>({stacks.c, 0});
  if (stacks.c.rank == 2 || first.m != 1 || first.n != 1 || !HasContiguousDots(first)) return false;
  const auto leading = stacks.c.shape().first(stacks.c.rank - 2);
  const auto axis = static_cast<int>(std::ranges::max_element(leading) - leading.begin());
  const int64_t count = std::exchange(stacks.c.sizes[axis], 1);
  const int64_t bands = CeilDiv(count, kBand);
  ForRanges(pool, ItemCountOf(stacks.c) * bands, kBand * (first.k + 1),
            [&](int64_t begin, int64_t end) {
              for (int64_t i = begin; i < end; ++i) {
                const Product<float> dot = stacks.At<float>({stacks.c, i / bands});
                const int64_t row = i % bands * kBand;
                DotRows(std::min(count - row, kBand), dot.k,
                        Matrix{dot.a.data, stacks.a.strides[axis]}.From(row, 0),
                        Matrix{dot.b.data, stacks.b.strides[axis]}.From(row, 0),
                        Matrix{dot.c.data, stacks.c.strides[axis]}.From(row, 0));
              }
            });
  return true;
}

template <typename T>
Product<T> PieceOf(const Product<T>& item, int64_t row, int64_t rows, int64_t column,
                   int64_t columns) {
  return {std::min(item.m - row, rows),
          item.k,
          std::min(item.n - column, columns),
          item.a.From(row, 0),
          item.b.From(0, column),
          item.c.From(row, column)};
}

// A wider panel reads a less often, so panels are as wide as still keeps the threads busy. The
// width must change no bit, so it stays narrow where MultiplyFloats would treat a piece specially:
// for few rows, and for a last panel of one column.
int64_t PanelWidthFor(int64_t items, int64_t m, int64_t n, int64_t threads) {
  if (m < kRowUnit || n % kPanelWidth == 1) return kPanelWidth;
  const int64_t most_bands = items * CeilDiv(m, kMinRowsPerPiece);
  int64_t width = kWidestUnpacked;
  while (width > kPanelWidth && most_bands * CeilDiv(n, width) < 2 * threads) width /= 2;
  return width;
}

template <typename T, typename Multiply>
void MultiplyInPieces(const Stacks& stacks, ThreadPool& pool, const Multiply& multiply) {
  const int64_t m = RowsOf(stacks.c);
  const int64_t n = ColumnsOf(stacks.c);
  const int64_t items = ItemCountOf(stacks.c);
  const int64_t width = PanelWidthFor(items, m, n, pool.size());
  const int64_t panels = CeilDiv(n, width);
  const int64_t bands = std::clamp(CeilDiv(kPiecesPerThread * pool.size(), items * panels),
                                   CeilDiv(m, kMaxRowsPerPiece), CeilDiv(m, kMinRowsPerPiece));
  const int64_t rows = CeilDiv(m, bands);
  const int64_t pieces = CeilDiv(m, rows) * panels;
  // Every element of b is at least read, and a narrow panel takes as long as a whole vector.
  const int64_t multiplies = std::max(rows, kMultipliesPerCost) * ColumnsOf(stacks.a) *
                             std::clamp(n, kMultipliesPerCost, width);
  const auto multiply_range = [&](int64_t begin, int64_t end) {
    ItemCursor item(stacks.c, begin / pieces);
    if (pieces == 1) {
      for (; begin < end; ++begin, item.Next()) multiply(stacks.At<T>(item));
      return;
    }
    for (; begin < end; ++begin) {
      const int64_t piece = begin % pieces;
      multiply(
          PieceOf(stacks.At<T>(item), piece / panels * rows, rows, piece % panels * width, width));
      if (piece + 1 == pieces) item.Next();
    }
  };
  ForRanges(pool, items * pieces, multiplies / kMultipliesPerCost + kPieceCost, multiply_range);
}

class MatMulKernel final : public CpuKernel {
 public:
  MatMulKernel(const MatMulSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    Stacks stacks = {inputs[0], inputs[1], output};
    VisitComputeType(spec_.type, [&]<typename T>(T) {
      if constexpr (std::is_same_v<T, float>) {
        Rearrange(stacks);
        if (!MultiplyAsDots(stacks, pool())) MultiplyInPieces<T>(stacks, pool(), MultiplyFloats);
      } else if constexpr (std::is_signed_v<T>) {
        MultiplyInPieces<T>(stacks, pool(), MultiplyWithoutSimd<T>);
      }
    });
    return absl::OkStatus();
  }

  const MatMulSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const MatMulSpec& spec, ThreadPool& pool) {
  return std::make_unique<MatMulKernel>(spec, pool);
}

}  // namespace larder
