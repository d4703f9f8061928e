#include <cmath>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "flow/model/import_tables.h"
#include "flow/model/quantize/quantize_job.h"
#include "flow/model/testing/model_fixture.h"
#include "flow/reference/onnx_runtime.h"
#include "flow/reference/tolerance.h"
#include "ps/store/rocksdb/backend.h"

namespace larder {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

class Quantize : public ModelFixture {
 protected:
  QuantizeJob JobFor(std::string model, std::string rows = "int8") const {
    return {.model = std::move(model), .output = folder_.PathOf("out"), .rows = std::move(rows)};
  }

  void ExpectRefusal(const QuantizeJob& job, StatusCode code, const std::string& cause) const {
    EXPECT_THAT(RunQuantizeJob(job), StatusIs(code, HasSubstr(cause)));
    EXPECT_FALSE(std::filesystem::exists(folder_.PathOf("out")));
  }

  static constexpr char kLookup[] = "m (int64[N] ids) => (y) { y = Gather(table, ids) }";
};

// The rows' format and width.
class QuantizeEachFormat : public Quantize,
                           public ::testing::WithParamInterface<std::tuple<std::string, int64_t>> {
};

// With an odd width, both the rows and the blocks that are written can end in half a byte.
TEST_P(QuantizeEachFormat, GivesTheSameBitsFromEveryPlaceAndAgreesWithOnnxRuntime) {
  const auto& [rows, width] = GetParam();
  constexpr int64_t kRows = 9001;
  const std::string source = Write(kLookup, {{"table", RandomFloats({kRows, width}, 1)}});
  LARDER_ASSERT_OK_AND_ASSIGN(const QuantizeReport report, RunQuantizeJob(JobFor(source, rows)));
  ASSERT_THAT(report.tables, ElementsAre(Field(&QuantizedTable::left_because, "")));
  EXPECT_LT(report.tables[0].bytes_after, report.tables[0].bytes_before * 0.51);

  const std::vector<Tensor> ids = {RandomIds({700}, kRows, 2)};
  ids[0].values<int64_t>()[0] = -1;
  const auto model = LoadAfresh(report.model, {.fallback = false});
  EXPECT_EQ(model->Tables().at(0).name, "table");
  EXPECT_EQ(model->Tables().at(0).type, report.tables[0].format_after);
  const std::vector<Tensor> scores = model->Run(ids).value();
  LARDER_EXPECT_OK(CheckWithinTolerance(
      scores, OnnxRuntimeSession::Create(report.model, 1).value()->Run(ids).value()));
  const float half_step = rows == "int4" ? 1.5F / 30 : 1.5F / 510;
  EXPECT_THAT(FloatsOf(scores[0]), Pointwise(FloatNear(half_step * 1.001F),
                                             FloatsOf(LoadAfresh(source)->Run(ids).value()[0])));

  const auto store =
      std::make_shared<const ps::Store>(ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                                        {ps::RocksDbBackend()}, {.create = true})
                                            .value());
  LARDER_ASSERT_OK(ImportTables(report.model, *store));
  const std::string resident = BitsOfRun(*model, ids);
  for (const char* device : {"cpu", "sim:0", "sim:0,sim:1"}) {
    for (const int64_t bytes : {0, 20'000}) {
      for (const auto& from : {store, std::shared_ptr<const ps::Store>()}) {
        const auto cached =
            LoadAfresh(report.model, {},
                       {.device = device, .device_cache = CacheSize::Bytes(bytes), .store = from});
        EXPECT_TRUE(cached->Tables().at(0).cached);
        EXPECT_EQ(cached->Generations().size(), from != nullptr ? 1 : 0);
        for (int round = 0; round < 2; ++round) EXPECT_TRUE(BitsOfRun(*cached, ids) == resident);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, QuantizeEachFormat,
                         ::testing::Combine(::testing::Values("float16", "int8", "int4"),
                                            ::testing::Values(33, 64)));

TEST_F(Quantize, SaysWhyItLeavesATable) {
  const std::string source = Write(R"(m (int64[N] ids) => (a, b, c, d) {
      a = Gather(wide, ids)
      b = Gather(narrow, ids)
      rows = Gather(tied, ids)  c = Gemm<transB = 1>(rows, tied)
      squashed = Tanh(behind)  d = Gather(squashed, ids) })",
                                   {{"wide", RandomFloats({40, 16}, 1)},
                                    {"narrow", RandomFloats({40, 2}, 2)},
                                    {"tied", RandomFloats({40, 16}, 3)},
                                    {"behind", RandomFloats({40, 16}, 4)}});
  LARDER_ASSERT_OK_AND_ASSIGN(const QuantizeReport report, RunQuantizeJob(JobFor(source)));
  const auto left = [](const char* cause) {
    return Field(&QuantizedTable::left_because, HasSubstr(cause));
  };
  EXPECT_THAT(report.tables,
              ElementsAre(Field(&QuantizedTable::bytes_after, 40 * 24), left("no smaller"),
                          left("reads all of it"), left("only Gather reads")));
}

TEST_F(Quantize, MeasuresHowFarTheScoresMove) {
  // A step is 1, so the 0.25 is lost, and the second row stays exact.
  std::vector<float> table(16);
  table[0] = table[8] = 255;
  table[1] = 0.25;
  QuantizeJob job = JobFor(Write(kLookup, {{"table", Tensor::Of<float>({2, 8}, table)}}));
  job.sample = folder_.Write("sample.csv", "ids\n0\n1\n");
  LARDER_ASSERT_OK_AND_ASSIGN(const QuantizeReport report, RunQuantizeJob(job));
  EXPECT_THAT(report.drifts, ElementsAre(::testing::FieldsAre("y", 16, 1, 0.25 / 16, 0.25)));
}

TEST_F(Quantize, KeepsTheRulesForIds) {
  const std::string source = Write(kLookup, {{"table", RandomFloats({4, 16}, 1)}});
  folder_.Write("larder.txtpb", R"(table { name: "table" unknown_ids: ZEROS })");
  LARDER_ASSERT_OK_AND_ASSIGN(const QuantizeReport report, RunQuantizeJob(JobFor(source, "int4")));
  EXPECT_THAT(FloatsOf(LoadAfresh(report.model)->Run({Tensor::Of<int64_t>({1}, {4})}).value()[0]),
              ::testing::Each(0));
}

TEST_F(Quantize, LeavesNothingBehindWhenItFails) {
  const Tensor table = RandomFloats({4, 16}, 1);
  const std::string source = Write(kLookup, {{"table", table}});
  ExpectRefusal(JobFor(source, "int2"), StatusCode::kInvalidArgument, "float16, int8 or int4");
  QuantizeJob job = JobFor(source);
  job.sample = folder_.Write("sample.csv", "ids\n4\n");
  ExpectRefusal(job, StatusCode::kOutOfRange, "sample.csv");
  job.progress = [](std::string_view, double) { return absl::CancelledError("stop"); };
  ExpectRefusal(job, StatusCode::kCancelled, "stop");
  table.values<float>()[40] = NAN;
  ExpectRefusal(JobFor(Write(kLookup, {{"table", table}})), StatusCode::kInvalidArgument, "id 2");
  ExpectRefusal(JobFor(Write(kLookup, {{"table", RandomFloats({4, 1}, 1)}})),
                StatusCode::kFailedPrecondition, "no smaller");
  folder_.Write("larder.txtpb", R"(table { name: "table" alias: "items" })");
  ExpectRefusal(JobFor(source), StatusCode::kFailedPrecondition, "its rows are in a store");
}

}  // namespace
}  // namespace larder
