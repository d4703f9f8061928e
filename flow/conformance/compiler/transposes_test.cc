// The pass that moves transposes until they cancel.

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/dice.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Draws a chain of views and operations. One of its axes is the batch axis, whose length is 0 here.
class TransposedChain {
 public:
  explicit TransposedChain(uint32_t seed) : dice_(seed) {
    Permute();
    for (int step = 0; step < 7; ++step) {
      using Step = void (TransposedChain::*)();
      (this->*dice_.Pick<Step>({&TransposedChain::Permute, &TransposedChain::Permute,
                                &TransposedChain::Regroup, &TransposedChain::Regroup,
                                &TransposedChain::Narrow, &TransposedChain::Combine,
                                &TransposedChain::Combine, &TransposedChain::Join,
                                &TransposedChain::Sum, &TransposedChain::Multiply}))();
    }
  }

  std::string Text() const {
    return absl::StrFormat("(float[N, 4, 3, 2] v0) => (v0, %s) {\n%s}", last(), body_);
  }

 private:
  std::string last() const { return absl::StrCat("v", count_); }
  int rank() const { return static_cast<int>(shape_.size()); }
  int AnyAxis() { return dice_.Between(0, rank() - 1); }

  void Add(std::string_view op, std::string_view operands = "") {
    absl::StrAppendFormat(&body_, "v%d = %s(%s%s)\n", count_ + 1, op, last(), operands);
    ++count_;
  }

  std::string Weight(const std::vector<int>& shape) const {
    return absl::StrFormat(", $w%d[%s]", count_, absl::StrJoin(shape, ", "));
  }

  void Permute() {
    std::vector<int> order(rank());
    std::iota(order.begin(), order.end(), 0);
    for (int axis = 1; axis < rank(); ++axis) std::swap(order[axis], order[dice_.Between(0, axis)]);
    const std::vector<int> before = shape_;
    for (int axis = 0; axis < rank(); ++axis) shape_[axis] = before[order[axis]];
    Add(absl::StrCat("Transpose<perm = [", absl::StrJoin(order, ", "), "]>"));
  }

  // Merges two axes, or splits one.
  void Regroup() {
    const int axis = AnyAxis();
    if (axis > 0 && rank() > 2 && dice_.OneIn(2)) {
      shape_[axis - 1] *= shape_[axis];
      shape_.erase(shape_.begin() + axis);
    } else if (rank() < 6) {
      const int part = shape_[axis] > 0 && shape_[axis] % 2 == 0 ? 2 : 1;
      shape_[axis] /= part;
      shape_.insert(shape_.begin() + axis + dice_.Between(0, 1), part);
    }
    std::vector<int> sizes = shape_;
    std::ranges::replace(sizes, 0, -1);
    Add("Reshape", absl::StrCat(", #[", absl::StrJoin(sizes, ", "), "]"));
  }

  void Narrow() {
    const int axis = AnyAxis();
    if (shape_[axis] < 2) return;
    const int step = dice_.Between(1, 2);
    shape_[axis] = (shape_[axis] - 2) / step + 1;
    Add("Slice", absl::StrFormat(", #[1], #[999], #[%d], #[%d]", axis, step));
  }

  // With a weight, or with an earlier value, which may lie in another order.
  void Combine() {
    if (shape_ == kept_shape_) return Add("Sub", ", " + kept_);
    kept_ = last();
    kept_shape_ = shape_;
    std::vector<int> narrow = shape_;
    for (int& length : narrow) length = length == 0 || dice_.OneIn(2) ? 1 : length;
    Add(dice_.Pick({"Add", "Max"}), Weight(narrow));
  }

  void Join() {
    const int axis = AnyAxis();
    if (shape_[axis] == 0) return;
    const std::string other = shape_ == kept_shape_ ? kept_ : last();
    shape_[axis] *= 2;
    Add(absl::StrCat("Concat<axis = ", axis, ">"), ", " + other);
  }

  void Sum() {
    std::vector<int> axes = {AnyAxis()};
    if (axes[0] > 0 && dice_.OneIn(2)) axes.push_back(axes[0] - 1);
    std::erase_if(axes, [&](int axis) { return shape_[axis] == 0; });
    if (axes.empty()) return;
    for (const int axis : axes) shape_[axis] = 1;
    Add(dice_.Pick({"ReduceSum", "ReduceMax"}),
        absl::StrCat(", #[", absl::StrJoin(axes, ", "), "]"));
  }

  void Multiply() {
    if (shape_.back() == 0) return;
    const std::string weights = Weight({shape_.back(), 2});
    shape_.back() = 2;
    Add("MatMul", weights);
  }

  Dice dice_;
  std::vector<int> shape_ = {0, 4, 3, 2};
  int count_ = 0;
  std::string body_;
  std::string kept_;
  std::vector<int> kept_shape_;
};

TEST(Transposes, MoveThroughRandomChains) {
  for (const uint32_t seed : Seeds(150)) {
    const std::string text = TransposedChain(seed).Text();
    Trial trial(text);
    for (const int64_t rows : {1, 3})
      LARDER_ASSERT_OK(trial.CompareAt({{"N", rows}})) << "seed " << seed << ": " << text;
  }
}

TEST(Transposes, CancelAroundPointwiseConvolutions) {
  Trial trial(R"((float[N, S, 4] x) => (y) {
      t = Transpose<perm = [0, 2, 1]>(x)  a = Conv(t, $w1[8, 4, 1], $b1[8])  r = Relu(a)
      u = Unsqueeze(r, #[2])  b = Conv(u, $w2[4, 8, 1, 1], $b2[4])  s = Squeeze(b, #[2])
      y = Transpose<perm = [0, 2, 1]>(s) })");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 5}}));
  EXPECT_THAT(trial.Actions(), ElementsAre("dense+bias+relu", "dense+bias"));
  EXPECT_THAT(trial.Actions(Way::kCpuUnoptimized), Contains("copy"));
}

TEST(Transposes, LetAGlobalPoolReadTheTable) {
  Trial trial(R"((int64[N, S] ids) => (y) {
      r = Gather($table[9, 4], ids)  t = Transpose<perm = [0, 2, 1]>(r)  y = GlobalAveragePool(t) })");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 5}}));
  EXPECT_THAT(trial.Actions(), ElementsAre("lookup{mean}"));
}

TEST(Transposes, MoveToTheFactorsOfAnOuterProduct) {
  for (const char* outputs : {"y", "y, z"}) {
    Trial trial(absl::StrCat("(float[N, 3, 4] x, float[N, 5, 4] h) => (", outputs, R"() {
        z = Einsum<equation = "bhd,bmd->bhmd">(h, x)  flat = Reshape(z, #[-1, 15, 4])
        c = Conv(flat, $w[6, 15, 1], $b[6])  r = Relu(c)  y = ReduceSum(r, #[2]) })"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 40}}));
    // A product that is also read as it is would be computed twice.
    const bool is_copied = std::ranges::count(trial.Actions(), "copy") > 0;
    EXPECT_EQ(is_copied, absl::StrContains(outputs, "z"));
  }
}

TEST(Transposes, PutTheBatchFirstInStepsFirstLayers) {
  Trial trial(R"((float[N, 5, 4] x) => (y) {
      t = Transpose<perm = [1, 0, 2]>(x)  flat = Reshape(t, #[-1, 4])
      g = Gemm(flat, $w[4, 6], $b[6])  r = Relu(g)  back = Reshape(r, #[5, -1, 6])
      n = LayerNormalization(back, $scale[6])  y = Transpose<perm = [1, 0, 2]>(n) })");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 300}}));
  EXPECT_THAT(trial.Load().value()->DescribeProgram(), HasSubstr("in tiles of N:"));
  EXPECT_THAT(trial.Actions(), Not(Contains("copy")));
}

}  // namespace
}  // namespace larder
