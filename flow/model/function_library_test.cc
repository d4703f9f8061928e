#include "flow/model/function_library.h"

#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "flow/model/testing/model_fixture.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using enum absl::StatusCode;

constexpr std::string_view kDouble = "Inner (p) => (q) { q = Add(p, p) }";
constexpr std::string_view kSquare = "Inner (p) => (q) { q = Mul(p, p) }";
constexpr std::string_view kOuter = "Outer (p) => (q) { t = f.Inner(p) q = Neg(t) }";
constexpr std::string_view kUnused = "Unused (p) => (q) { q = NoSuchOperator(p) }";

class FunctionLibraryTest : public ModelFixture {
 protected:
  void SetUp() override {
    LARDER_ASSERT_OK(library_->Add("a", File("f.Outer", {kDouble, kOuter, kUnused})));
  }

  // A model that applies `op`, and defines these functions.
  std::string File(std::string_view op, const std::vector<std::string_view>& functions,
                   int opset = 18) {
    const std::string imports = absl::StrCat(R"(opset_import: ["" : )", opset, R"(, "f" : 1]>)");
    std::string text = absl::StrCat("<ir_version: 10, ", imports,
                                    "g (float[N] x) => (float[N] y) { y = ", op, "(x) }");
    for (const std::string_view function : functions)
      absl::StrAppend(&text, R"(<domain: "f", )", imports, function);
    return Write(text, {}, absl::StrCat(++file_count_, ".onnx"));
  }

  static absl::StatusOr<float> OfThree(const absl::StatusOr<std::shared_ptr<const Model>>& model) {
    LARDER_RETURN_IF_ERROR(model.status());
    LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                            (*model)->Run({Tensor::Of<float>({1}, {3})}));
    return outputs[0].values<float>().back();
  }

  absl::StatusOr<float> Call(const std::string& model) {
    return OfThree(library_->Get(model, {.fallback = false}, &report_));
  }

  absl::StatusOr<float> Call(const std::string& model, const std::string& function) {
    return OfThree(library_->GetFunction(model, function, {{.axes = {{.name = "N"}}}},
                                         {.fallback = false}, &report_));
  }

  int file_count_ = 0;
  const std::unique_ptr<FunctionLibrary> library_ =
      NewRuntime({.cache_dir = folder_.PathOf("cache")})->NewLibrary();
};

TEST_F(FunctionLibraryTest, AddsReplacesAndRemovesModels) {
  LARDER_ASSERT_OK_AND_ASSIGN(const auto held, library_->Get("a", {.fallback = false}));
  EXPECT_THAT(Call("a"), IsOkAndHolds(-6));
  EXPECT_TRUE(report_.function_cache_hit);
  EXPECT_THAT(Call("a", "f.Inner"), IsOkAndHolds(6));
  EXPECT_THAT(library_->Functions("a"),
              IsOkAndHolds(ElementsAre("f.Inner", "f.Outer", "f.Unused")));

  LARDER_ASSERT_OK(library_->Replace("a", File("f.Inner", {kSquare})));
  EXPECT_THAT(Call("a"), IsOkAndHolds(9));
  EXPECT_THAT(Call("a", "f.Inner"), IsOkAndHolds(9));
  EXPECT_THAT(library_->Models(), ElementsAre("a"));

  LARDER_ASSERT_OK(library_->Remove("a"));
  EXPECT_THAT(Call("a"), StatusIs(kNotFound));
  EXPECT_THAT(Call("a", "f.Inner"), StatusIs(kNotFound));
  EXPECT_THAT(library_->Models(), IsEmpty());
  EXPECT_THAT(OfThree(held), IsOkAndHolds(-6));
}

TEST_F(FunctionLibraryTest, RefusesBadChangesAndStaysAsItWas) {
  const std::string path = File("Neg", {kSquare});
  const auto no = [](const char* name) { return StatusIs(kNotFound, HasSubstr(name)); };
  EXPECT_THAT(Call("b"), no("'b'"));
  EXPECT_THAT(Call("a", "f.Other"), no("'f.Other'"));
  EXPECT_THAT(Call("a", ""), no("''"));
  EXPECT_THAT(library_->Functions("b"), no("'b'"));
  EXPECT_THAT(library_->Replace("b", path), no("'b'"));
  EXPECT_THAT(library_->Replace("a", folder_.PathOf("absent")), no("absent"));
  EXPECT_THAT(library_->Remove("b"), no("'b'"));
  EXPECT_THAT(library_->RemoveFunction("a", "f.Other"), no("'f.Other'"));
  EXPECT_THAT(library_->ReplaceFunction("a", "f.Other", path), no("'f.Other'"));
  EXPECT_THAT(library_->ReplaceFunction("a", "f.Outer", path), no("'f.Outer'"));
  EXPECT_THAT(library_->Add("a", path), StatusIs(kAlreadyExists));
  EXPECT_THAT(library_->AddFunction("a", "f.Inner", path), StatusIs(kAlreadyExists));
  EXPECT_THAT(library_->ReplaceFunction("a", "f.Inner", File("Neg", {kSquare}, 12)),
              StatusIs(kInvalidArgument, HasSubstr("version 12")));
  EXPECT_THAT(library_->GetFunction("a", "f.Inner", {{}, {}}),
              StatusIs(kInvalidArgument, HasSubstr("takes 1 inputs")));
  EXPECT_THAT(Call("a"), IsOkAndHolds(-6));
}

TEST_F(FunctionLibraryTest, ReplacingAFunctionAffectsExactlyWhatReachesIt) {
  LARDER_ASSERT_OK(library_->Add("b", File("f.Outer", {kDouble, kOuter})));
  EXPECT_THAT(Call("a"), IsOkAndHolds(-6));
  EXPECT_THAT(Call("a", "f.Inner"), IsOkAndHolds(6));
  EXPECT_THAT(Call("b"), IsOkAndHolds(-6));

  LARDER_ASSERT_OK(library_->ReplaceFunction("a", "f.Outer",
                                             File("Neg", {"Outer (p) => (q) { q = f.Inner(p) }"})));
  EXPECT_THAT(Call("a"), IsOkAndHolds(6));
  EXPECT_THAT(Call("a", "f.Inner"), IsOkAndHolds(6));
  EXPECT_TRUE(report_.function_cache_hit);

  LARDER_ASSERT_OK(library_->ReplaceFunction("a", "f.Inner", File("Neg", {kSquare})));
  EXPECT_THAT(Call("a"), IsOkAndHolds(9));
  EXPECT_THAT(Call("a", "f.Inner"), IsOkAndHolds(9));
  EXPECT_THAT(Call("b"), IsOkAndHolds(-6));
  EXPECT_TRUE(report_.function_cache_hit);
}

TEST_F(FunctionLibraryTest, CompilesAndKeysOnlyWhatIsReached) {
  EXPECT_THAT(Call("a", "f.Unused"), StatusIs(kUnimplemented, HasSubstr("NoSuchOperator")));
  EXPECT_THAT(Call("a"), IsOkAndHolds(-6));
  LARDER_ASSERT_OK(library_->RemoveFunction("a", "f.Unused"));
  EXPECT_THAT(Call("a"), IsOkAndHolds(-6));
  EXPECT_TRUE(report_.function_cache_hit);

  LARDER_ASSERT_OK(library_->Add("b", File("f.Outer", {kDouble, kOuter})));
  EXPECT_THAT(Call("b"), IsOkAndHolds(-6));
  EXPECT_EQ(report_.compile_cache, CacheOutcome::kHit);
}

TEST_F(FunctionLibraryTest, RemovedFunctionIsNotFoundUntilItIsAddedAgain) {
  EXPECT_THAT(Call("a"), IsOkAndHolds(-6));
  LARDER_ASSERT_OK(library_->RemoveFunction("a", "f.Inner"));
  EXPECT_THAT(Call("a"), StatusIs(kNotFound, HasSubstr("'f.Inner'")));
  EXPECT_THAT(Call("a", "f.Outer"), StatusIs(kNotFound, HasSubstr("'f.Inner'")));
  LARDER_ASSERT_OK(library_->AddFunction("a", "f.Inner", File("Neg", {kSquare})));
  EXPECT_THAT(Call("a"), IsOkAndHolds(-9));
}

TEST_F(FunctionLibraryTest, TakesAFunctionsLargeConstantsFromItsOwnFile) {
  const std::string inner = absl::StrCat("Inner (p) => (q) { c = Constant<value = float[1000] {",
                                         absl::StrJoin(std::vector<int>(1000, 5), ","),
                                         "}>() s = ReduceSum(c) q = Add(p, s) }");
  LARDER_ASSERT_OK(library_->ReplaceFunction("a", "f.Inner", File("Neg", {inner})));
  EXPECT_THAT(Call("a"), IsOkAndHolds(-5003));
}

TEST_F(FunctionLibraryTest, BuildsAFunctionForEachListOfInputs) {
  EXPECT_THAT(Call("a", "f.Inner"), IsOkAndHolds(6));
  LARDER_ASSERT_OK_AND_ASSIGN(
      const auto integers,
      library_->GetFunction("a", "f.Inner", {{.type = DType::kInt64, .axes = {{.name = "N"}}}},
                            {.fallback = false}));
  EXPECT_EQ(integers->signature().inputs[0].name, "p");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto outputs,
                              integers->Run({Tensor::Of<int64_t>({2}, {1, 2})}));
  EXPECT_THAT(outputs[0].values<int64_t>(), ElementsAre(2, 4));
}

TEST_F(FunctionLibraryTest, NameStandsForTheFileAsItWas) {
  const auto write = [&](float value) {
    return WriteModel(folder_.path(), "g (float[N] x) => (float[N] y) { y = Add(x, w) }",
                      {{"w", Tensor::Of<float>({1}, {value})}}, {.external_data = true});
  };
  LARDER_ASSERT_OK(library_->Add("b", write(1)));
  const std::string path = write(2);
  EXPECT_THAT(Call("b"), IsOkAndHolds(4));
  LARDER_ASSERT_OK(library_->Replace("b", path));
  EXPECT_THAT(Call("b"), IsOkAndHolds(5));
}

TEST_F(FunctionLibraryTest, NeverKeepsAnOldDefinitionWhileThreadsAsk) {
  const std::vector<std::string> paths = {File("Neg", {kSquare}), File("Neg", {kDouble})};
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        EXPECT_THAT(OfThree(library_->Get("a", {.fallback = false})), IsOkAndHolds(AnyOf(-6, -9)));
        std::this_thread::yield();
      }
    });
  }
  for (int round = 0; round < 20; ++round) {
    LARDER_ASSERT_OK(library_->ReplaceFunction("a", "f.Inner", paths[round % 2]));
    EXPECT_THAT(Call("a"), IsOkAndHolds(round % 2 == 0 ? -9 : -6));
  }
}

}  // namespace
}  // namespace larder
