// The matrix is read a block of rows at a time, and each block is multiplied by all the queries
// while it is in the first-level cache. The threads take ranges of blocks as they become free. If
// only the best scores are kept, each thread has a shortlist for each query, and the lists are
// merged at the end. The selection is exact, and a score does not depend on its block, so the
// result does not depend on which thread took which range.

#include "device/cpu/compute/row_product/matrix_scan.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/compute/reduction/float_filter.h"
#include "device/cpu/compute/reduction/shortlist.h"
#include "device/cpu/compute/row_product/score_loops.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

static_assert(FloatShortlist::kBlock == kPanelWidth);

constexpr int64_t kMostQueriesForDots = 5;
// A thread holds the scores of a band of queries for kPanelWidth rows, or those of a strip of rows
// for kPanelWidth queries.
constexpr int64_t kQueriesInBand = 48;
constexpr int64_t kRowsInStrip = 96;

class MatrixScan {
 public:
  explicit MatrixScan(const RowProductOperands& operands)
      : operands_(operands),
        queries_(operands.queries()),
        rows_(operands.rows()),
        depth_(operands.depth()),
        k_(operands.k()),
        x_(operands.x()),
        matrix_(operands.matrix()) {}

  absl::Status Run(ThreadPool& pool, int64_t threads) {
    // Long ranges suit the prefetching, and short ones balance the threads.
    constexpr int64_t kMostBlocksInRange = 64;
    constexpr int64_t kRangesPerThread = 4;
    const bool side_by_side = SuitsSideBySide();
    if (side_by_side) LARDER_RETURN_IF_ERROR(PackQueries());
    const int64_t block = side_by_side ? kRowsInStrip : kPanelWidth;
    const int64_t blocks = CeilDiv(rows_, block);
    threads = std::min(threads, blocks);
    const int64_t range =
        std::min(CeilDiv(blocks, kRangesPerThread * threads), kMostBlocksInRange) * block;
    std::vector<Worker> workers(threads);
    for (Worker& worker : workers) LARDER_RETURN_IF_ERROR(Allocate(worker));
    std::atomic<int64_t> next = 0;
    pool.ParallelFor(threads, [&](int64_t index) {
      for (int64_t begin = next.fetch_add(range); begin < rows_; begin = next.fetch_add(range)) {
        for (int64_t row = begin; row < std::min(begin + range, rows_); row += block) {
          const int64_t count = std::min(block, rows_ - row);
          side_by_side ? ScoreSideBySide(row, count, workers[index])
                       : ScoreInLines(row, count, workers[index]);
        }
      }
    });
    if (k_ == 0) return absl::OkStatus();
    constexpr int64_t kSortingCost = 256;
    ForRanges(pool, queries_, k_ * kSortingCost,
              [&](int64_t begin, int64_t end) { WriteBest(workers, begin, end); });
    return absl::OkStatus();
  }

 private:
  struct Worker {
    Buffer memory;
    float* panel = nullptr;
    float* scores = nullptr;
    std::vector<FloatShortlist> lists;  // One for each query.
  };

  absl::Status Allocate(Worker& worker) const {
    const int64_t floats = (depth_ + std::max(kQueriesInBand, kRowsInStrip)) * kPanelWidth;
    const int64_t capacity = k_ == 0 ? 0 : FloatShortlist::CapacityFor(k_, rows_);
    LARDER_ASSIGN_OR_RETURN(
        worker.memory,
        AllocateHostMemory(floats * sizeof(float) + queries_ * capacity * sizeof(uint64_t)));
    worker.panel = reinterpret_cast<float*>(worker.memory.data());
    worker.scores = worker.panel + depth_ * kPanelWidth;
    auto* const keys = reinterpret_cast<uint64_t*>(worker.panel + floats);
    for (int64_t query = 0; k_ > 0 && query < queries_; ++query)
      worker.lists.emplace_back(k_, keys + query * capacity);
    return absl::OkStatus();
  }

  // An output of all scores, and an operand that varies along both axes, are faster in lines.
  bool SuitsSideBySide() const {
    for (size_t i = 0; i < operands_.adjustments().size(); ++i) {
      const Matrix<const float> operand = operands_.OperandOf(i);
      if (operand.row_stride != 0 && operand.column_stride != 0) return false;
    }
    return k_ > 0 && queries_ > kMostQueriesForDots;
  }

  absl::Status PackQueries() {
    LARDER_ASSIGN_OR_RETURN(packed_queries_, AllocateHostMemory(RoundUp(queries_, kPanelWidth) *
                                                                depth_ * sizeof(float)));
    for (int64_t query = 0; query < queries_; query += kPanelWidth) {
      PackPanel(depth_, std::min(kPanelWidth, queries_ - query), x_.From(query, 0).Transposed(),
                PanelFrom(query));
    }
    return absl::OkStatus();
  }

  float* PanelFrom(int64_t query) const {
    return reinterpret_cast<float*>(packed_queries_.data()) + query * depth_;
  }

  // The memory of the rows [begin, end), as far as they exist, for a prefetch.
  absl::Span<const float> MemoryOf(int64_t begin, int64_t end) const {
    end = std::min(end, rows_);
    if (begin >= end || matrix_.row_stride < depth_ || matrix_.row_stride > 2 * depth_) return {};
    return absl::MakeConstSpan(matrix_.From(begin, 0).data, matrix_.From(end - 1, depth_).data);
  }

  // Scores `count` rows of the matrix, from `row` on, with a query in each lane of a vector. The
  // rows are multiplied where they lie.
  void ScoreSideBySide(int64_t row, int64_t count, Worker& worker) const {
    const Matrix<float> scores = {worker.scores, kPanelWidth};
    for (int64_t query = 0; query < queries_; query += kPanelWidth) {
      const int64_t queries = std::min(kPanelWidth, queries_ - query);
      MultiplyPacked(
          {count, depth_, queries, matrix_.From(row, 0), {PanelFrom(query), kPanelWidth}, scores},
          {}, MemoryOf(row + count, query == 0 ? row + 2 * count : 0));
      for (size_t i = 0; i < operands_.adjustments().size(); ++i) {
        AdjustScores(operands_.adjustments()[i], count, queries,
                     operands_.OperandOf(i).From(query, row).Transposed(), scores);
      }
      OfferSideBySide(scores.data, count, row, operands_.keeps_smallest(),
                      absl::MakeSpan(worker.lists).subspan(query, queries));
    }
  }

  // The same, with a row of the matrix in each lane. Unless the queries are few, the rows are
  // packed first.
  void ScoreInLines(int64_t row, int64_t count, Worker& worker) const {
    const Matrix<const float> block = matrix_.From(row, 0).Transposed();
    const bool packs = queries_ > kMostQueriesForDots;
    if (packs) PackPanel(depth_, count, block, worker.panel);
    for (int64_t query = 0; query < queries_; query += kQueriesInBand) {
      const int64_t queries = std::min(kQueriesInBand, queries_ - query);
      const Matrix<float> scores = k_ > 0 ? Matrix<float>{worker.scores, kPanelWidth}
                                          : operands_.all_scores().From(query, row);
      if (k_ == 0 && row + 2 * kPanelWidth <= rows_) PrefetchNextScores(queries, scores);
      if (packs) {
        MultiplyPacked(
            {queries, depth_, count, x_.From(query, 0), {worker.panel, kPanelWidth}, scores}, {},
            MemoryOf(row + count, query == 0 ? row + 2 * count : 0));
      } else {
        MultiplyByDots({queries, depth_, count, x_.From(query, 0), block, scores});
      }
      for (size_t i = 0; i < operands_.adjustments().size(); ++i)
        AdjustScores(operands_.adjustments()[i], queries, count,
                     operands_.OperandOf(i).From(query, row), scores);
      if (k_ > 0) {
        OfferPieces({scores.data, scores.row_stride, count, row}, operands_.keeps_smallest(),
                    absl::MakeSpan(worker.lists).subspan(query, queries));
      }
    }
  }

  // The lines of the output are too many and too far apart for the processor's own prefetcher.
  static void PrefetchNextScores(int64_t queries, const Matrix<float>& scores) {
    constexpr int64_t kFloatsInCacheLine = 16;
    for (int64_t query = 0; query < queries; ++query) {
      for (int64_t i = kPanelWidth; i < 2 * kPanelWidth; i += kFloatsInCacheLine)
        __builtin_prefetch(&scores(query, i), 0, 2);
    }
  }

  void WriteBest(absl::Span<const Worker> workers, int64_t begin, int64_t end) const {
    std::vector<uint64_t> keys;
    for (int64_t query = begin; query < end; ++query) {
      keys.clear();
      for (const Worker& worker : workers) {
        const absl::Span<const uint64_t> own = worker.lists[query].keys();
        keys.insert(keys.end(), own.begin(), own.end());
      }
      SortLowest(absl::MakeSpan(keys), k_);
      operands_.WriteBest(query, keys);
    }
  }

  const RowProductOperands operands_;
  const int64_t queries_;
  const int64_t rows_;
  const int64_t depth_;
  const int64_t k_;  // Zero if all scores are kept.
  const Matrix<const float> x_;
  const Matrix<const float> matrix_;
  Buffer packed_queries_;
};

}  // namespace

absl::Status ScanMatrix(const RowProductOperands& operands, ThreadPool& pool, int64_t threads) {
  return MatrixScan(operands).Run(pool, threads);
}

}  // namespace larder
