// Checks what the inference suite feeds its contestants and how it reports. It asserts nothing
// about speed.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/bench/inference/inference_suite.h"
#include "tools/bench/inference/operation_count.h"
#include "tools/bench/inference/scoreboard.h"
#include "tools/bench/workloads/requests.h"

namespace larder {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

Comparison Compare(const std::string& model, int64_t rows, Outcome first, Outcome second) {
  return {.model = model,
          .batch_size = rows,
          .is_largest = rows > 1,
          .operations = 5e5,
          .entrants = {{"Larder"}, {"A", "1.0", true}, {"B", "", true}},
          .outcomes = {{{0.001}}, std::move(first), std::move(second)}};
}

TEST(Scoreboard, ComparesWithTheFasterRivalThatRan) {
  const Outcome failed = {.failure = absl::UnknownError("no")};
  const Outcome differs = {.seconds = {0.002}, .disagreement = absl::InternalError("off")};
  const TextTable table =
      LayOutScoreboard({Compare("x", 1, {{0.0005}}, {{0.003}}), Compare("x", 8, failed, {{0.008}}),
                        Compare("y", 8, {{0.004}}, differs), Compare("z", 8, failed, differs)},
                       /*gemm_rate=*/1e9);
  const TextTable expected = {
      {"Model", "Batch", "A 1.0", "B", "Larder", "Speed-up", "Larder's p99", "Of 1 GFLOP/s",
       "Notes"},
      {"x", "1", "0.500", "3.00", "1.00", "0.50x", "1.00", "50%", ""},
      {"x", "8", "failed", "8.00", "1.00", "8.00x", "1.00", "50%", "A: no"},
      {"y", "8", "4.00", "2.00", "1.00", "2.00x", "1.00", "50%", "B disagrees: off"},
      {"z", "8", "failed", "2.00", "1.00", "", "1.00", "50%", "A: no; B disagrees: off"},
      {"Geometric mean", "largest", "", "", "", "4.00x", "", "", ""},
      {"Best: x", "8", "failed", "8.00", "1.00", "8.00x", "1.00", "50%", "A: no"},
      {"Worst: y", "8", "4.00", "2.00", "1.00", "2.00x", "1.00", "50%", "B disagrees: off"},
      {"Worst of all batches: x", "1", "0.500", "3.00", "1.00", "0.50x", "1.00", "50%", ""}};
  EXPECT_EQ(table, expected);
}

TEST(CountProductOperations, CountsTheLayersAndTheInteraction) {
  const TempFolder folder;
  const DlrmSpec spec = {.tables = 3, .rows = 10, .width = 4, .bottom = {8}, .top = {16}};
  LARDER_ASSERT_OK(WriteDlrm(spec, folder.PathOf("model.onnx")));
  constexpr int kBottom = 13 * 8 + 8 * 4;
  constexpr int kInteraction = 4 * 4 * 4;
  constexpr int kTop = (4 + 6) * 16 + 16;
  EXPECT_THAT(
      CountProductOperations(folder.PathOf("model.onnx"), DlrmRequests(spec, 1).NextBatch(5)),
      IsOkAndHolds(2 * 5 * (kBottom + kInteraction + kTop)));
}

TEST(RequestSource, CutsEachBatchFromAnotherRequest) {
  const TempFolder folder;
  const auto write = [&](const std::string& name, const std::vector<int64_t>& values) {
    NpyWriter file = NpyWriter::Create(folder.Write(name, "")).value();
    LARDER_ASSERT_OK(file.Append(Tensor::Of<int64_t>({std::ssize(values)}, values)));
    LARDER_ASSERT_OK(file.Commit());
  };
  write("m/inputs/item.npy", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  write("m/inputs/user.npy", {70});
  write("m/per_request/user.npy", {70, 80});
  folder.Write("m/model.onnx", "");
  folder.Write("m/batch_sizes", "2,5\n");
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Workload> workloads,
                              ExportedWorkloads({.batch_sizes = {9}, .models = {folder.path()}}));
  LARDER_ASSERT_OK_AND_ASSIGN(
      const RequestSource next,
      OpenRequestSource(workloads.at(0),
                        {.inputs = {{"user", DType::kInt64}, {"item", DType::kInt64}}}));
  std::vector<int64_t> seen;
  for (const int64_t rows : {2, 2, 2, 2, 5}) {
    const std::vector<Tensor> batch = next(rows).value();
    for (const Tensor& input : batch)
      seen.insert(seen.end(), input.values<int64_t>().begin(), input.values<int64_t>().end());
  }
  EXPECT_THAT(seen, ElementsAre(70, 0, 1, 80, 5, 6, 70, 2, 3, 80, 7, 8, 70, 0, 1, 2, 3, 4));
}

TEST(InferenceSuite, GoesOnWhenARivalCannotStart) {
  const TempFolder folder;
  BenchOptions options = {.rows = 10,
                          .batch_sizes = {3},
                          .work_dir = folder.path(),
                          .dlrms = {"narrow"},
                          .contestants = {"onnxruntime", "server"}};
  LARDER_ASSERT_OK_AND_ASSIGN(TextTable table, InferenceSuite(options));
  EXPECT_THAT(table[1], ElementsAre("narrow", "3", _, _, EndsWith("x"), _, EndsWith("x"), _, _));

  options.python = "false";
  LARDER_ASSERT_OK_AND_ASSIGN(table, InferenceSuite(options));
  EXPECT_THAT(table[1], ElementsAre("narrow", "3", "failed", _, "", _, "", _, _,
                                    HasSubstr("ONNX Runtime: the process died")));

  options.contestants = {"tensorrt"};
  EXPECT_THAT(InferenceSuite(options),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("--contestants")));
}

}  // namespace
}  // namespace larder
