// Scores are ranked as in a FloatShortlist, so the smallest are found by negating them. A group's
// rows lie at equal distances within one block, which lets vectors take the maxima of many groups
// at once.

#include "device/cpu/compute/row_product/screened_search.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/reduction/float_filter.h"
#include "device/cpu/compute/reduction/shortlist.h"
#include "device/cpu/compute/row_product/score_loops.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

constexpr int64_t kBlockRows = QuantizedMatrix::kBlockRows;
constexpr int64_t kMostRowsInGroup = 16;

// Whether the adjustments reverse the order of a query's products with any one row. Rounding is
// monotonic, so they turn a bound on the product into a bound on the score. Empty if the answer
// differs between scores, or would take long to find.
std::optional<bool> ReversesOrder(const RowProductOperands& operands) {
  bool reverses = false;
  for (size_t i = 0; i < operands.adjustments().size(); ++i) {
    const MapOp op = operands.adjustments()[i];
    if (op == MapOp::kAdd || op == MapOp::kSub) continue;
    const Matrix<const float> factors = operands.OperandOf(i);
    const int64_t queries = factors.row_stride == 0 ? 1 : operands.queries();
    const int64_t rows = factors.column_stride == 0 ? 1 : operands.rows();
    if (queries > 1 && rows > 1) return std::nullopt;
    const float sign = std::copysign(1.0F, factors(0, 0));
    const int64_t stride = queries > 1 ? factors.row_stride : factors.column_stride;
    if (!ArePositiveAndFinite(sign, factors.data, stride, queries * rows)) return std::nullopt;
    reverses ^= sign < 0;
  }
  return reverses;
}

// The number of groups that usually hold all the rows that could be among a query's best.
int64_t UsualGroups(const RowProductOperands& operands) { return 2 * operands.k() + 16; }

// Larger groups leave fewer bounds to select from, but more rows to score. Scoring a row costs as
// much as selecting from about 8 bounds.
int64_t RowsInGroup(const RowProductOperands& operands) {
  const auto balance =
      static_cast<uint64_t>(std::sqrt(operands.rows() / (8 * UsualGroups(operands))));
  return std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(balance)), 1, kMostRowsInGroup);
}

// The number of groups that a query may score before a scan would have been faster. A scan reads
// each row once for all queries, and so gains from their number, until arithmetic bounds it.
int64_t MostGroups(const RowProductOperands& operands) {
  return operands.rows() / RowsInGroup(operands) /
         std::clamp<int64_t>(4 * operands.queries(), 8, 32);
}

// The search for queries that are few enough to keep all their groups' bounds in memory.
class ScreenedSearch {
 public:
  ScreenedSearch(const RowProductOperands& operands, const QuantizedMatrix& quantized,
                 QuantizedQuery::Bound bound)
      : operands_(operands),
        quantized_(quantized),
        sign_(operands.keeps_smallest() ? -1 : 1),
        blocks_(CeilDiv(operands.rows(), kBlockRows)),
        groups_in_block_(kBlockRows / RowsInGroup(operands)),
        groups_(blocks_ * groups_in_block_) {
    for (int64_t query = 0; query < operands.queries(); ++query)
      queries_.push_back(quantized.Quantize(&operands.x()(query, 0), bound));
  }

  absl::StatusOr<bool> Run(ThreadPool& pool) {
    LARDER_ASSIGN_OR_RETURN(bounds_,
                            AllocateHostMemory(operands_.queries() * groups_ * sizeof(float)));
    ForRanges(pool, blocks_, kBlockRows * operands_.depth() / 4, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) BoundGroups(block);
    });
    std::atomic<bool> found = true;
    ForRanges(pool, operands_.queries(), groups_, [&](int64_t begin, int64_t end) {
      for (int64_t query = begin; query < end && found; ++query) {
        if (!FindBest(query)) found = false;
      }
    });
    return found.load();
  }

 private:
  float* BoundsOf(int64_t query) const {
    return reinterpret_cast<float*>(bounds_.data()) + query * groups_;
  }

  void BoundGroups(int64_t block) const {
    constexpr int64_t kQueriesInTile = 8;
    const int64_t row = block * kBlockRows;
    const int64_t rows = std::min(kBlockRows, operands_.rows() - row);
    alignas(64) std::array<float, kQueriesInTile * kBlockRows> memory;
    const Matrix<float> tile = {memory.data(), kBlockRows};
    for (int64_t first = 0; first < operands_.queries(); first += kQueriesInTile) {
      const auto queries = absl::MakeConstSpan(queries_).subspan(first, kQueriesInTile);
      quantized_.BoundProducts(block, queries, tile.data);
      for (size_t i = 0; i < operands_.adjustments().size(); ++i) {
        AdjustScores(operands_.adjustments()[i], std::ssize(queries), rows,
                     operands_.OperandOf(i).From(first, row), tile);
      }
      for (int64_t query = 0; query < std::ssize(queries); ++query) {
        std::fill_n(tile.From(query, rows).data, kBlockRows - rows, -sign_ * INFINITY);
        FoldMaxima(
            sign_, absl::MakeConstSpan(&tile(query, 0), kBlockRows),
            absl::MakeSpan(BoundsOf(first + query) + block * groups_in_block_, groups_in_block_));
      }
    }
  }

  // Writes the query's output, unless that could take more than MostGroups.
  bool FindBest(int64_t query) const {
    const absl::Span<const float> bounds = absl::MakeConstSpan(BoundsOf(query), groups_);
    std::vector<uint64_t> best;
    if (!ScoreGroups(query, 0, UsualGroups(operands_), best)) {
      if (std::ssize(best) < operands_.k()) return false;
      const float worst = FloatShortlist::ValueOf(best.front());
      const int64_t open = std::ranges::count_if(bounds, [&](float x) { return !(x < worst); });
      if (open > MostGroups(operands_)) return false;
      ScoreGroups(query, UsualGroups(operands_), open, best);
    }
    SortLowest(absl::MakeSpan(best), operands_.k());
    operands_.WriteBest(query, best);
    return true;
  }

  // Scores the groups whose bounds have the ranks [begin, end). `best` is a heap of at most k keys,
  // with the worst on top. Returns true as soon as it beats the next bound.
  bool ScoreGroups(int64_t query, int64_t begin, int64_t end, std::vector<uint64_t>& best) const {
    std::vector<uint64_t> groups(FloatShortlist::CapacityFor(end, groups_));
    FloatShortlist list(end, groups.data());
    OfferLine(absl::MakeConstSpan(BoundsOf(query), groups_), /*smallest=*/false, list);
    SortLowest(list.keys(), end);
    for (int64_t rank = begin; rank < end; ++rank) {
      // A row that ties with the worst of the best may still win by its position.
      const uint64_t limit = FloatShortlist::KeyOf(FloatShortlist::ValueOf(groups[rank]), 0);
      if (std::ssize(best) == operands_.k() && best.front() < limit) return true;
      if (rank + 2 < end) Prefetch(RowsOf(groups[rank + 2]));
      ScoreGroup(query, RowsOf(groups[rank]), best);
    }
    return false;
  }

  struct GroupRows {
    int64_t first = 0;
    int64_t count = 0;
  };

  GroupRows RowsOf(uint64_t group_key) const {
    const auto [block, offset] = std::div(FloatShortlist::PositionOf(group_key), groups_in_block_);
    const int64_t rows = std::min(kBlockRows, operands_.rows() - block * kBlockRows);
    if (offset >= rows) return {};
    return {block * kBlockRows + offset, CeilDiv(rows - offset, groups_in_block_)};
  }

  void Prefetch(const GroupRows& rows) const {
    constexpr int64_t kFloatsInCacheLine = 16;
    for (int64_t row = 0; row < rows.count; ++row) {
      const float* const values = &operands_.matrix()(rows.first + row * groups_in_block_, 0);
      for (int64_t i = 0; i < operands_.depth(); i += kFloatsInCacheLine)
        __builtin_prefetch(values + i, 0, 2);
    }
  }

  void ScoreGroup(int64_t query, const GroupRows& rows, std::vector<uint64_t>& best) const {
    const auto columns_of_group = [&](const Matrix<const float>& all) {
      Matrix<const float> own = all.From(0, rows.first);
      own.column_stride *= groups_in_block_;
      return own;
    };
    std::array<float, kMostRowsInGroup> scores;
    MultiplyByDots({1,
                    operands_.depth(),
                    rows.count,
                    operands_.x().From(query, 0),
                    columns_of_group(operands_.matrix().Transposed()),
                    {scores.data()}});
    for (size_t i = 0; i < operands_.adjustments().size(); ++i) {
      AdjustScores(operands_.adjustments()[i], 1, rows.count,
                   columns_of_group(operands_.OperandOf(i).From(query, 0)), {scores.data()});
    }
    for (int64_t i = 0; i < rows.count; ++i) {
      const uint64_t key =
          FloatShortlist::KeyOf(sign_ * scores[i], rows.first + i * groups_in_block_);
      if (std::ssize(best) == operands_.k()) {
        if (key > best.front()) continue;
        std::ranges::pop_heap(best);
        best.pop_back();
      }
      best.push_back(key);
      std::ranges::push_heap(best);
    }
  }

  const RowProductOperands operands_;
  const QuantizedMatrix& quantized_;
  const float sign_;
  const int64_t blocks_;
  const int64_t groups_in_block_;
  const int64_t groups_;
  std::vector<QuantizedQuery> queries_;
  Buffer bounds_;  // For each query and group, of the scores times `sign_`.
};

}  // namespace

bool SuitsScreening(const RowProductOperands& operands) {
  // A matrix that stays in a core's cache, or that has short rows, is scanned as fast.
  constexpr int64_t kFewestElements = 1 << 18;
  constexpr int64_t kLeastDepth = 16;
  return operands.k() > 0 && 2 * UsualGroups(operands) <= MostGroups(operands) &&
         operands.depth() >= kLeastDepth && operands.depth() <= QuantizedMatrix::kMaxDepth &&
         operands.rows() * operands.depth() >= kFewestElements &&
         ReversesOrder(operands).has_value();
}

absl::StatusOr<bool> SearchScreened(const RowProductOperands& operands,
                                    const QuantizedMatrix& quantized, ThreadPool& pool) {
  constexpr int64_t kQueriesInBand = 64;
  const auto bound = ReversesOrder(operands) == operands.keeps_smallest()
                         ? QuantizedQuery::Bound::kUpper
                         : QuantizedQuery::Bound::kLower;
  for (int64_t query = 0; query < operands.queries(); query += kQueriesInBand) {
    const int64_t end = std::min(query + kQueriesInBand, operands.queries());
    LARDER_ASSIGN_OR_RETURN(
        const bool found,
        ScreenedSearch(operands.OfQueries(query, end), quantized, bound).Run(pool));
    if (!found) return false;
  }
  return true;
}

}  // namespace larder
