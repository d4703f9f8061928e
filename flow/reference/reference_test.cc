#include <cmath>
#include <cstdint>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"
#include "flow/reference/onnx_runtime.h"
#include "flow/reference/tolerance.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

template <typename T>
absl::Status Compare(T actual, T expected) {
  return CheckWithinTolerance({Tensor::Of<T>({1}, {actual})}, {Tensor::Of<T>({1}, {expected})});
}

TEST(Tolerance, IsAbsolutePlusRelative) {
  LARDER_EXPECT_OK(Compare<float>(9e-6, 0));
  LARDER_EXPECT_OK(Compare<float>(1000.09, 1000));
  LARDER_EXPECT_OK(Compare<float>(NAN, NAN));
  const auto differs = StatusIs(absl::StatusCode::kInternal, HasSubstr("output 0: "));
  EXPECT_THAT(Compare<float>(2e-5, 0), differs);
  EXPECT_THAT(Compare<float>(1000.11, 1000), differs);
  EXPECT_THAT(Compare<float>(NAN, 1), differs);
  EXPECT_THAT(Compare<float>(1, INFINITY), differs);
  EXPECT_THAT(Compare<int64_t>(1'000'001, 1'000'000), differs);
  EXPECT_THAT(CheckWithinTolerance({Tensor::Of<float>({}, {1})}, {Tensor::Of<float>({1}, {1})}),
              differs);
}

TEST(OnnxRuntimeSession, GivesOutputsThatOutliveItAndErrorsAsStatuses) {
  const TempFolder folder;
  const std::string path = folder.PathOf("model.onnx");
  EXPECT_THAT(OnnxRuntimeSession::Create(path, 1).status(), StatusIs(absl::StatusCode::kUnknown));
  WriteModel(folder.path(),
             "lookup (int64[N] ids) => (float[N] rows) { rows = Gather(table, ids) }",
             {{"table", Tensor::Of<float>({3}, {5, 6, 7})}});

  const std::vector<Tensor> inputs = {Tensor::Of<int64_t>({2}, {2, 0})};
  const auto outputs = OnnxRuntimeSession::Create(path, 2).value()->Run(inputs);
  LARDER_ASSERT_OK(outputs);
  LARDER_EXPECT_OK(CheckWithinTolerance(*outputs, {Tensor::Of<float>({2}, {7, 5})}));
  const auto session = OnnxRuntimeSession::Create(path, 1).value();
  inputs[0].values<int64_t>()[0] = 3;
  EXPECT_THAT(session->Run(inputs),
              StatusIs(absl::StatusCode::kUnknown, HasSubstr("out of data bounds")));
}

}  // namespace
}  // namespace larder
