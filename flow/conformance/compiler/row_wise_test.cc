// Which models run in tiles, and that all give ONNX Runtime's answers on batches of many tiles.

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

bool RunsInTiles(std::string_view body) {
  SCOPED_TRACE(body);
  // The last steps give each row enough values for a tile to be worth having.
  Trial trial(absl::StrCat("(float[N, 8] x, int64[N, S] ids, int64[M] shared) => (y) {", body,
                           " wide = MatMul(h, $up[8, 256])  y = MatMul(wide, $down[256, 8]) }"));
  for (const int64_t rows : {17, 64, 1001}) {
    LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}, {"S", 3}, {"M", 5}})) << rows << " rows";
  }
  const auto model = trial.Load();
  return model.ok() && absl::StrContains((*model)->DescribeProgram(), "in tiles of N:");
}

TEST(RowWise, TilesWhatTreatsEachRowByItself) {
  for (const std::string_view body : {
           "h = Relu(x)",
           "r = Gather($t[9, 8], ids)  s = ReduceSum<keepdims = 0>(r, #[1])  h = Add(s, x)",
           "r = Gather($t[9, 8], ids)  a = Abs(r)  h = ReduceMax<keepdims = 0>(a, #[1])",
           "r = Gather($t[9, 8], ids)  f = Cast<to = 1>(ids)  u = Unsqueeze(f, #[2])  w = Mul(r, "
           "u) "
           "h = ReduceSum<keepdims = 0>(w, #[1])",
           "r = Gather($t[9, 8], shared)  a = Abs(r)  s = ReduceSum(a, #[0])  h = Mul(x, s)",
           "t = Transpose(x)  p = MatMul($w[8, 8], t)  g = Gather(p, #[7, 6, 5, 4, 0, 1, 2, 3]) "
           "h = Transpose(g)",
           "u = Unsqueeze(x, #[2])  v = Unsqueeze(x, #[1])  p = MatMul(u, v) "
           "h = ReduceMin<keepdims = 0>(p, #[2])",
           "h = CumSum(x, #1)",
       }) {
    EXPECT_TRUE(RunsInTiles(body)) << body;
  }
}

TEST(RowWise, TilesSeveralStagesAndOutputsWithShortOrLongBags) {
  Trial trial(R"((float[N, 8] x, int64[N, S] ids) => (y, pooled) {
      rows = Gather($first[9, 8], ids)
      sums = ReduceSum<keepdims = 0>(rows, #[1])
      best = ArgMax<axis = 1, keepdims = 0>(sums)
      unsqueezed = Unsqueeze(best, #[1])
      later_ids = Add(ids, unsqueezed)
      later = Gather($second[16, 8], later_ids)
      pooled = ReduceSum<keepdims = 0>(later, #[1])
      joined = Concat<axis = 1>(sums, x, pooled)
      wide = MatMul(joined, $up[24, 256])
      y = ReduceMax(wide, #[1])
  })");
  EXPECT_THAT(trial.Load().value()->DescribeProgram(), ::testing::HasSubstr("in tiles of N:"));
  for (const int64_t length : {2, 20}) {
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 1001}, {"S", length}})) << length;
  }
}

// The long rows of the histories alternate with large weights, so the program has several segments.
// Values pass from one segment to later ones, and a late segment pools a lookup.
TEST(RowWise, TilesSegmentsOfDifferentSizes) {
  Trial trial(R"((float[N, 8] x, int64[N, S] ids) => (y, early) {
      rows = Gather($first[9, 256], ids)
      sizes = Abs(rows)
      early = ReduceMax<keepdims = 0>(sizes, #[1])
      joined = Concat<axis = 1>(x, early)
      wide = MatMul(joined, $up[264, 512])
      signs = Sign(wide)
      narrow = MatMul(signs, $down[512, 256])
      query = Unsqueeze(narrow, #[1])
      later = Gather($second[9, 256], ids)
      products = Max(later, query)
      best = ReduceMin<keepdims = 0>(products, #[1])
      both = Concat<axis = 1>(best, signs)
      y = MatMul(both, $out[768, 128])
  })");
  for (const auto& [rows, length] : {std::pair(2, 70), {7, 70}, {40, 70}, {601, 5}, {531, 40}}) {
    LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}, {"S", length}})) << rows << " rows";
  }
}

TEST(RowWise, LeavesWholeWhatMixesRows) {
  for (const std::string_view body : {
           "m = ReduceMax(x, #[0])  h = Sub(x, m)",
           "h = CumSum(x, #0)",
           "h = Slice(x, #[-1], #[-9223372036854775807], #[0], #[-1])",
           "c = Concat<axis = 0>(x, x)  r = Reshape(c, #[-1, 2, 8]) "
           "h = ReduceSum<keepdims = 0>(r, #[1])",
           "t = Transpose(x)  h = Reshape(t, #[-1, 8])",
           "t = Transpose(x)  g = MatMul(t, x)  s = Sign(g)  h = MatMul(x, s)",
           "first = Gather<axis = 1>(ids, #0)  h = Gather(x, first)",
           "n = Size(x)  f = Cast<to = 1>(n)  s = Less(f, #200.0)  h = Where(s, x, #1.0)",
           "s = Shape(x)  n = Gather(s, #0)  r = Range(#0, n, #1)  f = Cast<to = 1>(r) "
           "u = Unsqueeze(f, #[1])  m = Min(u, #20.0)  h = Add(x, m)",
       }) {
    EXPECT_FALSE(RunsInTiles(body)) << body;
  }
}

}  // namespace
}  // namespace larder
