#include <array>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "device/sim/backend.h"
#include "flow/model/compile/compiler_build.h"
#include "flow/model/testing/model_fixture.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

std::string_view compiler_build = "first";

}  // namespace

// The linker takes this definition before the generated one, so a test can be another build.
std::string_view CompilerBuild() { return compiler_build; }

namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;

class CachedCompileTest : public ModelFixture {
 protected:
  void SetUp() override {
    LoadAfresh(path_);
    ASSERT_EQ(report_.compile_cache, CacheOutcome::kMiss);
  }

  void ExpectHitWithAnswersOf(const std::string& path, const Initializers& weights) {
    const std::vector<Tensor> inputs = Ranker::Inputs(5, 1);
    LARDER_ASSERT_OK_AND_ASSIGN(const auto outputs, LoadAfresh(path)->Run(inputs));
    EXPECT_EQ(report_.compile_cache, CacheOutcome::kHit) << report_.miss_explanation;
    EXPECT_THAT(FloatsOf(outputs[0]),
                Pointwise(FloatNear(1e-4), Ranker::Score(weights, inputs[0])));
  }

  // Empty for a hit.
  std::string WhyItMisses(const std::string& path, const LoadOptions& load = {},
                          const RuntimeOptions& options = {}) {
    LoadAfresh(path, load, options);
    EXPECT_EQ(report_.compile_cache == CacheOutcome::kHit, report_.miss_explanation.empty());
    return report_.miss_explanation;
  }

  std::string Edited(std::string_view from, std::string_view to) {
    return Write(absl::StrReplaceAll(Ranker::kText, {{from, to}}), weights_);
  }

  Initializers weights_ = Ranker::Weights(1);
  const std::string path_ = Write(Ranker::kText, weights_);
};

TEST_F(CachedCompileTest, RetrainedModelHitsAndGivesItsNewAnswers) {
  for (const auto& [name, retrained] : Ranker::Weights(2)) {
    SCOPED_TRACE(name);
    weights_[name] = retrained;
    ExpectHitWithAnswersOf(Write(Ranker::kText, weights_), weights_);
  }
}

TEST_F(CachedCompileTest, MovedRenamedOrRepackedModelHits) {
  const TempFolder elsewhere;
  const std::string moved = elsewhere.PathOf("renamed.onnx");
  std::filesystem::rename(path_, moved);
  ExpectHitWithAnswersOf(moved, weights_);
  ExpectHitWithAnswersOf(
      WriteModel(elsewhere.path(), Ranker::kText, weights_, {.external_data = true}), weights_);
}

TEST_F(CachedCompileTest, CacheSizesAndOrdinalsDoNotCount) {
  EXPECT_EQ(WhyItMisses(path_, {}, {.device_cache = CacheSize::Percent(1)}), "");
  LoadAfresh(path_, {}, {.device = "sim:0"});
  EXPECT_EQ(WhyItMisses(path_, {}, {.device = "sim:1"}), "");
}

TEST_F(CachedCompileTest, ChangedStructureMisses) {
  EXPECT_THAT(WhyItMisses(Edited("Relu", "Tanh")), HasSubstr("operators"));
  EXPECT_THAT(WhyItMisses(Edited("alpha = 0.25", "alpha = 0.5")), HasSubstr("operators"));
  EXPECT_THAT(WhyItMisses(Edited("[N, 3]", "[N, 2]")), HasSubstr("inputs"));
  weights_["table"] = RandomFloats({Ranker::kRows + 1, Ranker::kWidth}, 1);
  EXPECT_THAT(WhyItMisses(Write(Ranker::kText, weights_)), HasSubstr("weight shapes"));
}

TEST_F(CachedCompileTest, ChangedSteeringConstantMisses) {
  EXPECT_THAT(WhyItMisses(path_, {.weights = {{"axes", Tensor::Of<int64_t>({1}, {0})}}}),
              HasSubstr("'axes'"));
  EXPECT_THAT(WhyItMisses(Edited("axes = {1}", "axes = {-2}")), HasSubstr("'axes'"));
}

TEST_F(CachedCompileTest, ChangedOptionMisses) {
  EXPECT_THAT(WhyItMisses(path_, {.optimize = false}), HasSubstr("optimize=false"));
  EXPECT_THAT(WhyItMisses(path_, {.fallback = false}), HasSubstr("fallback=false"));
}

TEST_F(CachedCompileTest, ChangedDeviceOrFeaturesMisses) {
  for (const SimOptions& sim :
       {SimOptions{}, {.compute_kernels = false}, {.unsupported = {"Dense"}}}) {
    EXPECT_THAT(WhyItMisses(path_, {}, {.device = "sim", .backends = {SimBackend(sim)}}),
                HasSubstr("devices"));
  }
}

TEST_F(CachedCompileTest, ChangedCompilerMisses) {
  compiler_build = "second";
  EXPECT_THAT(WhyItMisses(path_), HasSubstr("compiler build"));
  compiler_build = "first";
  EXPECT_EQ(WhyItMisses(path_), "");
}

TEST_F(CachedCompileTest, EntryHoldsNoWeightsAndIsRepairedIfDamaged) {
  int entries = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder_.PathOf("cache"))) {
    LARDER_ASSERT_OK_AND_ASSIGN(const std::string bytes, ReadFile(file.path()));
    if (bytes.empty()) continue;
    ++entries;
    for (const auto& [name, weight] : weights_) {
      EXPECT_THAT(bytes, Not(HasSubstr(std::string(static_cast<const char*>(weight.data()), 8))))
          << name;
    }
    std::filesystem::resize_file(file.path(), bytes.size() / 2);
  }
  ASSERT_EQ(entries, 1);
  EXPECT_NE(WhyItMisses(path_), "");
  ExpectHitWithAnswersOf(path_, weights_);
}

// A family of models. Each trait has few values, so a random walk keeps coming back to old entries.
class Mutant {
 public:
  void Mutate(std::mt19937_64& random) {
    const size_t trait = random() % (traits_.size() + 2);
    if (trait < traits_.size()) {
      traits_[trait] ^= 1;
    } else {
      seed_ = random();
    }
  }

  std::string Text() const {
    return absl::Substitute(R"(
        g (int64[N, 4] ids) => (float[] y)
            <int64[1] from = {$0}, int64[1] to = {4}, int64[1] one = {1}, int64 modulus = {$1},
             float exponent = {$2}, bool choice = {$3}> {
          some = Slice(ids, from, to, one)
          wrapped = Mod(some, modulus)
          rows = Gather(table, wrapped)
          pooled = $4<keepdims = 0>(rows, one)
          dense = Gemm<transB = $5>(pooled, weight)
          normal = BatchNormalization(dense, scale, bias, mean, variance)
          raised = Pow(normal, exponent)
          y = If(choice) <then_branch = a () => (float[] p) { p = Neg(raised) },
                          else_branch = b () => (float[] q) { q = Sqrt(raised) }>
        })",
                            traits_[0], 7 + traits_[1], 2 + traits_[2], traits_[3],
                            traits_[4] == 0 ? "ReduceSum" : "ReduceMax", traits_[5]);
  }

  Initializers Weights() const {
    const int64_t width = 4 + traits_[6];
    Initializers weights = {{"table", RandomFloats({8, width}, seed_)},
                            {"weight", RandomFloats({width, width}, seed_ + 1)}};
    for (const char* name : {"scale", "bias", "mean", "variance"})
      weights.emplace(name, RandomFloats({width}, seed_ + weights.size()));
    return weights;
  }

  LoadOptions Options() const { return {.optimize = traits_[7] == 0, .fallback = false}; }

 private:
  std::array<int, 8> traits_ = {};
  uint64_t seed_ = 0;
};

TEST_F(CachedCompileTest, CachedEqualsUncachedUnderRandomMutations) {
  constexpr int kSteps = 300;
  std::mt19937_64 random(4);
  const auto cached = NewRuntime({.cache_dir = folder_.PathOf("cache")});
  const auto uncached = NewRuntime();
  const std::vector<Tensor> inputs = {RandomIds({6, 4}, 100, 1)};
  Mutant mutant;
  int hits = 0;
  for (int step = 0; step < kSteps; ++step) {
    mutant.Mutate(random);
    const std::string path = Write(mutant.Text(), mutant.Weights());
    LARDER_ASSERT_OK_AND_ASSIGN(const auto actual, cached->Load(path, mutant.Options(), &report_));
    LARDER_ASSERT_OK_AND_ASSIGN(const auto expected, uncached->Load(path, mutant.Options()));
    ASSERT_EQ(BitsOfRun(*actual, inputs), BitsOfRun(*expected, inputs)) << "step " << step;
    ASSERT_EQ(actual->DescribeProgram(), expected->DescribeProgram()) << "step " << step;
    hits += report_.compile_cache == CacheOutcome::kHit ? 1 : 0;
  }
  EXPECT_GT(hits, kSteps / 10);
  EXPECT_LT(hits, kSteps * 9 / 10);
}

}  // namespace
}  // namespace larder
