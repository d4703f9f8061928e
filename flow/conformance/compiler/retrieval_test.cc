// Random models that score a query against every item, and perhaps keep the best. All numbers are
// whole or halves, so every score is exact, and the many ties must be broken as ONNX Runtime does.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/graph_text.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

class RandomRetrieval {
 public:
  explicit RandomRetrieval(uint32_t seed) : graph_(seed) {
    const bool is_small = graph_.OneIn(8);
    // The CPU screens the rows of a matrix of this size, if k is small.
    const bool is_large = !is_small && graph_.OneIn(6);
    items_ = is_small ? graph_.Between(6, 200) : graph_.Between(1024, 1300) * (is_large ? 6 : 1);
    width_ = is_large ? graph_.Between(43, 50) : graph_.Between(1, 20);
    most_kept_ = std::min<int64_t>(items_, is_large ? 20 : 120);
    is_tied_ = graph_.OneIn(2);
    fuses_top_k_ = !is_small;
    scores_ = Product();
    for (int64_t count = graph_.Between(0, 3); count > 0; --count) scores_ = Adjust();
    AddNearMiss();
    AddTopK();
  }

  std::string Text() const {
    return absl::StrCat("(int64[N] id, float[N, ", width_, "] x, float[N, 1] factor, float[N, ",
                        items_, "] mask) => (", outputs_, ") {\n", graph_.body(), ending_, "}");
  }

  bool is_tied() const { return is_tied_; }
  bool fuses_top_k() const { return fuses_top_k_; }

 private:
  std::string Product() {
    const std::string table = graph_.Weight({items_, width_});
    const std::string query = graph_.Node("Add($0, x)", graph_.Node("Gather($0, id)", table));
    const std::string matrix =
        is_tied_ ? table.substr(1, table.find('[') - 1) : graph_.Weight({items_, width_});
    switch (graph_.Between(0, 5)) {
      case 0:
        return graph_.Node("MatMul($0, $1)", query, graph_.Node("Transpose($0)", matrix));
      case 1:
        return graph_.Node("Gemm<transB = 1, alpha = 0.5>($0, $1, $2)", query, matrix,
                           graph_.Weight({items_}));
      case 2:
        return graph_.Node(R"(Einsum<equation = "bd,nd->bn">($0, $1))", query, matrix);
      case 3:
        return graph_.Node("Transpose($0)", graph_.Node("Gemm<transB = 1>($0, $1)", matrix, query));
      case 4: {
        const std::string steps =
            graph_.Node("MatMul($0, $1)", graph_.Node("Unsqueeze($0, #[1])", query),
                        graph_.Node("Transpose($0)", matrix));
        return graph_.Node("Squeeze($0, #[1])", steps);
      }
      default:
        is_tied_ = false;
        return graph_.Node("MatMul($0, $1)", query, graph_.Weight({width_, items_}));
    }
  }

  std::string Adjust() {
    if (graph_.OneIn(4)) return graph_.Node("Div($0, $1)", scores_, graph_.Pick({"#0.5", "#-2.0"}));
    const std::string operand = graph_.Pick({"factor", "mask", "#2.0", graph_.Weight({items_})});
    return graph_.Node(
        graph_.Pick({"Add($0, $1)", "Add($1, $0)", "Sub($0, $1)", "Sub($1, $0)", "Mul($1, $0)"}),
        scores_, operand);
  }

  // Each of these needs all the scores, or changes them in a way that the kernel lacks.
  void AddNearMiss() {
    const int64_t kind = graph_.Between(0, 14);
    if (kind == 0) scores_ = graph_.Node("Relu($0)", scores_);
    if (kind == 1) scores_ = graph_.Node("Add($0, $0)", scores_);
    if (kind == 2) AddOutput("all", absl::StrCat("Identity(", scores_, ")"));
    if (kind == 3) AddOutput("most", absl::StrCat("ReduceMax(", scores_, ", #[1])"));
    fuses_top_k_ &= kind > 3;
  }

  void AddTopK() {
    const bool along_first = graph_.OneIn(5);
    const int64_t k = graph_.OneIn(6) ? items_ : graph_.Between(1, most_kept_);
    absl::StrAppend(&ending_, "best, at = TopK<axis = ", along_first ? 0 : -1,
                    ", largest = ", graph_.OneIn(4) ? 0 : 1, ">(",
                    along_first ? graph_.Node("Transpose($0)", scores_) : scores_, ", #[", k,
                    "])\n");
    absl::StrAppend(&outputs_, graph_.Pick({"best", "at", "best, at"}));
  }

  void AddOutput(const std::string& name, const std::string& call) {
    absl::StrAppend(&ending_, name, " = ", call, "\n");
    absl::StrAppend(&outputs_, name, ", ");
  }

  GraphText graph_;
  int64_t items_ = 0;
  int64_t width_ = 0;
  int64_t most_kept_ = 0;
  bool is_tied_ = false;
  bool fuses_top_k_ = false;
  std::string scores_;
  std::string outputs_;
  std::string ending_;
};

bool HasAction(const std::vector<std::string>& actions, std::string_view part) {
  return std::ranges::any_of(
      actions, [&](const std::string& each) { return absl::StrContains(each, part); });
}

TEST(RetrievalTest, RandomModelsAgreeWithOnnxRuntimeAndFuseWhereTheyShould) {
  for (const uint32_t seed : Seeds(100)) {
    const RandomRetrieval model(seed);
    SCOPED_TRACE(absl::StrCat("seed ", seed, "\n", model.Text()));
    Trial trial(model.Text());
    for (const int64_t rows : {1, 7 + static_cast<int>(seed % 64)})
      LARDER_ASSERT_OK(trial.CompareAt({{"N", rows}}));
    const std::vector<std::string> actions = trial.Actions();
    EXPECT_EQ(HasAction(actions, "+top_k"), model.fuses_top_k());
    if (model.is_tied()) {
      EXPECT_FALSE(HasAction(actions, "dense"));
    }
    EXPECT_FALSE(HasAction(trial.Actions(Way::kCpuUnoptimized), "row_product"));
  }
}

TEST(RetrievalTest, ATiedOutputLayerReadsItsTableAndKeepsTheRowsIndependent) {
  Trial trial(R"((int64[N] id) => (y, best) {
      query = Gather($items[1500, 8], id)
      scores = Gemm<transB = 1>(query, items, $bias[1500])
      y = Softmax(scores)
      other = Abs(query)
      again = Gemm<transB = 1>(other, items)
      best, at = TopK(again, #[3])
    })");
  EXPECT_THAT(trial.Actions(), testing::IsSupersetOf({"row_product+Add", "row_product+top_k"}));
  EXPECT_TRUE(trial.Load().value()->signature().independent_rows);
  for (const int64_t rows : {1, 300}) LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}}));
}

TEST(RetrievalTest, LooksUpTheBestItemsOfAQueryThatIsAnInput) {
  Trial trial(R"((float[N, 4] query) => (rows) {
      scores = Gemm<transB = 1>(query, $items[1200, 4])
      best, at = TopK(scores, #[5])
      rows = Gather(items, at)
    })");
  EXPECT_THAT(trial.Actions(Way::kSim, /*places=*/true),
              testing::Contains("sim:0 row_product+top_k"));
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 9}}));
}

TEST(RetrievalTest, RanksCandidatesThatAreAnInputAgainstOneQuery) {
  Trial trial(R"((float[C, 6] candidates, float[6] query) => (best, at) {
      scores = MatMul(candidates, query)
      best, at = TopK(scores, #[4])
    })");
  EXPECT_THAT(trial.Actions(), testing::Contains("row_product+top_k"));
  for (const int64_t count : {4, 700}) LARDER_EXPECT_OK(trial.CompareAt({{"C", count}}));
}

}  // namespace
}  // namespace larder
