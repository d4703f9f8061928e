// Runs worker.py with real engines, and with one that misbehaves on request.

#include "tools/bench/inference/peers/peer_process.h"

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/reference/tolerance.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::HasSubstr;
using ::testing::SizeIs;

// Returns its inputs, unless the first input asks it to raise an exception or to exit.
constexpr char kEcho[] = R"(
import os

class Engine:
    version = "7"

    def __init__(self, path, threads):
        pass

    def bind(self, inputs):
        if inputs[0] == 1:
            raise ValueError("two\nlines")
        if inputs[0] == 2:
            os._exit(1)
        return lambda: inputs

    def outputs(self, result):
        return result
)";

PeerCommand CommandFor(const char* engine, const std::string& model = "") {
  return {std::getenv("LARDER_PEERS_PYTHON"), engine, model};
}

Tensors Ask(int64_t action) {
  return {Tensor::Of<int64_t>({}, {action}), Tensor::Of<float>({2, 0}, {}),
          Tensor::Of<float>({1, 100'000}, std::vector<float>(100'000, 0.5F))};
}

TEST(PeerProcess, SurvivesARefusalAndACrash) {
  PeerProcess peer(CommandFor(kEcho));
  EXPECT_THAT(peer.AwaitLoad(), IsOkAndHolds("7"));
  EXPECT_THAT(peer.Score({Ask(0), Ask(1)}, 1), StatusIs(absl::StatusCode::kUnknown, "two lines"));
  EXPECT_THAT(peer.Score({Ask(0), Ask(0), Ask(0)}, /*limit=*/0), IsOkAndHolds(SizeIs(2)));
  EXPECT_THAT(peer.Score({Ask(2)}, 1), StatusIs(absl::StatusCode::kUnavailable));
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Scored> results, peer.Score({Ask(3), Ask(4)}, 1));
  LARDER_EXPECT_OK(CheckWithinTolerance(results.at(1).outputs, Ask(4)));
  EXPECT_GT(results[1].seconds, 0);
}

TEST(PeerProcess, ReportsWhyItCannotLoad) {
  PeerProcess peer(CommandFor("import no_such_runtime"));
  EXPECT_THAT(peer.Score({Ask(0)}, 1),
              StatusIs(absl::StatusCode::kUnknown, HasSubstr("no_such_runtime")));
}

TEST(PeerProcess, OnnxRuntimeAndPyTorchAgreeOnADlrm) {
  const TempFolder folder;
  const DlrmSpec spec = {.bags = true, .tables = 3, .rows = 50};
  const std::string model = folder.PathOf("model.onnx");
  LARDER_ASSERT_OK(WriteDlrm(spec, model));
  PeerProcess onnx_runtime(CommandFor(kOnnxRuntimeEngine, model));
  PeerProcess pytorch(CommandFor(kPyTorchEngine, model));
  DlrmRequests requests(spec, /*seed=*/1);
  const std::vector<Tensors> block = {requests.NextBatch(4), requests.NextBatch(4)};
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Scored> expected, onnx_runtime.Score(block, 1));
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Scored> actual, pytorch.Score(block, 1));
  LARDER_EXPECT_OK(CheckWithinTolerance(actual.at(0).outputs, expected.at(0).outputs));
  LARDER_EXPECT_OK(CheckWithinTolerance(actual.at(1).outputs, expected.at(1).outputs));
}

}  // namespace
}  // namespace larder
