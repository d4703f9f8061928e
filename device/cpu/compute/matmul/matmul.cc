#include "device/cpu/compute/matmul/matmul.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "base/numbers/rounding.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

// A piece, the unit of work for a thread, is a range of rows of one panel of one product. Each
// piece packs its panel again, so pieces are made as tall as these limits allow while each thread
// still gets a few pieces.
constexpr int64_t kMinRowsPerPiece = 192;
constexpr int64_t kMaxRowsPerPiece = 1024;
constexpr int64_t kPiecesPerThread = 3;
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
  return product.a.column_stride == 1 && product.b.row_stride == 1;
}

void MultiplyFloats(const Product<float>& piece) {
  if (piece.n == 1 && HasContiguousDots(piece)) {
    MultiplyByColumn(piece, {});
  } else if (piece.n == 1 || piece.c.column_stride == 1) {
    MultiplyUnpacked(piece);
  } else {
    MultiplyWithoutSimd(piece);
  }
}

// Whether the transposed product suits the vectorised kernels better than the product itself.
bool PrefersTransposed(const Product<float>& product) {
  if (HasContiguousDots(product) && (product.m == 1 || product.n == 1)) return product.n != 1;
  const bool has_contiguous_columns = product.m == 1 || product.c.row_stride == 1;
  return has_contiguous_columns && (product.n == 1 || product.c.column_stride != 1);
}

template <typename T>
Matrix<T> FirstMatrixOf(const TensorView& view) {
  return {static_cast<T*>(view.data), view.strides[view.rank - 2], view.strides[view.rank - 1]};
}

// The products of one launch, cut into pieces.
template <typename T>
class BatchedMatMul {
 public:
  BatchedMatMul(const TensorView& a, const TensorView& b, const TensorView& c)
      : a_(&a), b_(&b), c_(&c), first_{c.sizes[c.rank - 2],       a.sizes[a.rank - 1],
                                       c.sizes[c.rank - 1],       FirstMatrixOf<const T>(a),
                                       FirstMatrixOf<const T>(b), FirstMatrixOf<T>(c)} {
    if constexpr (std::is_same_v<T, float>) {
      if (PrefersTransposed(first_)) {
        first_ = first_.Transposed();
        std::swap(a_, b_);
      }
    }
  }

  void Run(ThreadPool& pool) const {
    const int64_t panels = CeilDiv(first_.n, kPanelWidth);
    const int64_t items = c_->element_count() / (first_.m * first_.n);
    const int64_t bands =
        std::clamp(CeilDiv(kPiecesPerThread * pool.size(), items * panels),
                   CeilDiv(first_.m, kMaxRowsPerPiece), CeilDiv(first_.m, kMinRowsPerPiece));
    const int64_t rows = CeilDiv(first_.m, bands);
    const int64_t pieces = CeilDiv(first_.m, rows) * panels;
    // Every element of b is at least read, and a narrow panel takes as long as a whole vector.
    const int64_t multiplies = std::max(rows, kMultipliesPerCost) * first_.k *
                               std::clamp(first_.n, kMultipliesPerCost, kPanelWidth);
    ForRanges(pool, items * pieces, multiplies / kMultipliesPerCost + kPieceCost,
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) {
                  if (pieces == 1) {
                    MultiplyPiece(Item(i));
                  } else {
                    MultiplyPiece(
                        PieceOf(Item(i / pieces), i % pieces / panels * rows, rows, i % panels));
                  }
                }
              });
  }

 private:
  Product<T> Item(int64_t index) const {
    Product<T> item = first_;
    for (int axis = c_->rank - 3; axis >= 0; --axis) {
      int64_t position = index;
      if (axis > 0) {
        position = index % c_->sizes[axis];
        index /= c_->sizes[axis];
      }
      item.a.data += position * a_->strides[axis];
      item.b.data += position * b_->strides[axis];
      item.c.data += position * c_->strides[axis];
    }
    return item;
  }

  static Product<T> PieceOf(const Product<T>& item, int64_t row, int64_t rows, int64_t panel) {
    const int64_t column = panel * kPanelWidth;
    return {std::min(item.m - row, rows),
            item.k,
            std::min(item.n - column, kPanelWidth),
            item.a.From(row, 0),
            item.b.From(0, column),
            item.c.From(row, column)};
  }

  static void MultiplyPiece(const Product<T>& piece) {
    if constexpr (std::is_same_v<T, float>) {
      MultiplyFloats(piece);
    } else {
      MultiplyWithoutSimd(piece);
    }
  }

  const TensorView* a_;
  const TensorView* b_;
  const TensorView* c_;
  Product<T> first_;
};

class MatMulKernel final : public CpuKernel {
 public:
  MatMulKernel(const MatMulSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    VisitComputeType(spec_.type, [&]<typename T>(T) {
      if constexpr (std::is_signed_v<T>) BatchedMatMul<T>(inputs[0], inputs[1], output).Run(pool());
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
