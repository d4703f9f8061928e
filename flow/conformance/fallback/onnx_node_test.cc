// Runs ONNX's own operator tests, in place, from the `onnx` package of the peers environment.

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/status.h"
#include "base/testing/temp_folder.h"
#include "flow/conformance/fallback/node_case.h"
#include "flow/graph/import/import.h"
#include "flow/model/runtime.h"
#include "flow/reference/onnx_runtime.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

absl::Status TryReference(const NodeCase& test) {
  LARDER_ASSIGN_OR_RETURN(const auto session, OnnxRuntimeSession::Create(test.model_path, 1));
  LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session->Run(test.inputs));
  return test.Check(outputs);
}

// The patterns of test names in node_exclusions.txt. Tracks which patterns no test has matched.
class Exclusions {
 public:
  Exclusions() {
    const std::string text = ReadFile("flow/conformance/fallback/node_exclusions.txt").value();
    std::string_view previous;
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      if (!line.empty() && !line.starts_with('#')) {
        EXPECT_FALSE(previous.empty()) << line << " follows no reason";
        unused_.emplace(patterns_.emplace_back(line));
      }
      previous = line;
    }
  }

  bool Cover(const std::string& name) {
    const auto pattern = std::ranges::find_if(patterns_, [&](const std::string& glob) {
      return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
    });
    if (pattern != patterns_.end()) unused_.erase(*pattern);
    return pattern != patterns_.end();
  }

  const std::set<std::string>& unused() const { return unused_; }

 private:
  std::vector<std::string> patterns_;
  std::set<std::string> unused_;
};

class OnnxNodeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* link = std::getenv("LARDER_PEERS_PYTHON");
    ASSERT_NE(link, nullptr);
    // Such as PREFIX/bin/python3.12.
    const std::filesystem::path python = std::filesystem::canonical(link);
    const std::filesystem::path folder = python.parent_path().parent_path() / "lib" /
                                         python.filename() /
                                         "site-packages/onnx/backend/test/data/node";
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (!entry.is_directory()) continue;
      if (std::optional<NodeCase> test = NodeCase::Read(entry.path()))
        tests_.push_back(*std::move(test));
    }
    std::ranges::sort(tests_, {}, &NodeCase::name);
    ASSERT_EQ(tests_.size(), 1224);
  }

  absl::Status Try(const NodeCase& test, const LoadOptions& options) const {
    LARDER_ASSIGN_OR_RETURN(const auto model, runtime_->Load(test.model_path, options));
    runtime_->Unload(test.model_path);
    LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, model->Run(test.inputs));
    return test.Check(outputs);
  }

  // Exporters give axes, shapes, counts and the weights of recurrent layers as constants, where the
  // suite feeds them as inputs.
  absl::Status TryFrozen(const NodeCase& test) const {
    const auto freeze = [&](bool only_integers) {
      const auto chosen = [&](const Tensor& input) {
        return input.shape().size() <= 1 && (!only_integers || input.type() != DType::kFloat32);
      };
      return Try(test.Frozen(chosen, folder_.PathOf("frozen.onnx")), {.fallback = false});
    };
    absl::Status status = freeze(true);
    if (absl::IsUnimplemented(status)) status = freeze(false);
    if (!absl::StrContains(status.message(), "the weights are not known")) return status;
    const auto is_weight = [&](const Tensor& input) {
      return input.data() != test.inputs[0].data();
    };
    return Try(test.Frozen(is_weight, folder_.PathOf("frozen.onnx")), {.fallback = false});
  }

  static void ExpectDocumented(std::string_view row, int count) {
    const std::string line = absl::StrCat("| ", row, " | ", count, " |");
    EXPECT_TRUE(absl::StrContains(ReadFile("docs/reference/fallback.md").value(), line))
        << "docs/reference/fallback.md should have the line " << line;
  }

  const TempFolder folder_;
  const std::unique_ptr<Runtime> runtime_ = Runtime::Create({.threads = 1}).value();
  std::vector<NodeCase> tests_;
};

TEST_F(OnnxNodeTest, AnswersNothingWronglyThatOnnxRuntimeGetsRight) {
  int reference_passes = 0;
  int passes = 0;
  for (const NodeCase& test : tests_) {
    const absl::Status reference = TryReference(test);
    const absl::Status status = Try(test, {});
    EXPECT_TRUE(status.ok() || !reference.ok()) << test.name << ": " << status;
    reference_passes += reference.ok() ? 1 : 0;
    passes += status.ok() ? 1 : 0;
  }
  EXPECT_EQ(reference_passes, 1168);
  EXPECT_GE(passes, 1150);
  ExpectDocumented("Larder passes", passes);
}

TEST_F(OnnxNodeTest, PassesEveryTestOfNativeOperatorsWithoutTheFallback) {
  const std::vector<std::string_view> native = graph::NativeOperators();
  Exclusions exclusions;
  int passes = 0;
  int frozen_passes = 0;
  int excluded = 0;
  for (const NodeCase& test : tests_) {
    if (!std::ranges::includes(native, test.operators)) continue;
    absl::Status status = Try(test, {.fallback = false});
    if (status.ok()) {
      ++passes;
      EXPECT_EQ(Try(test, {.optimize = false, .fallback = false}), status) << test.name;
      continue;
    }
    if (absl::IsUnimplemented(status) && absl::StrContains(status.message(), "until run time"))
      status = TryFrozen(test);
    ++(status.ok() ? frozen_passes : excluded);
    EXPECT_TRUE(status.ok() || (absl::IsUnimplemented(status) && exclusions.Cover(test.name)))
        << test.name << ": " << status;
  }
  EXPECT_EQ(exclusions.unused(), std::set<std::string>());
  ExpectDocumented("Passes with `--fallback=false`", passes);
  ExpectDocumented(
      "Passes with `--fallback=false` once the inputs that give axes, shapes, counts or weights "
      "are "
      "constants",
      frozen_passes);
  ExpectDocumented("Refused with `--fallback=false`, for a reason listed in `node_exclusions.txt`",
                   excluded);
}

}  // namespace
}  // namespace larder
