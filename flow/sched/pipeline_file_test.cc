#include "flow/sched/pipeline_file.h"

#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "flow/sched/pipeline.h"
#include "flow/sched/testing/toys.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::sched {
namespace {

using ::absl::StatusCode;
using std::chrono::microseconds;
using std::chrono::milliseconds;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

constexpr char kChain[] = R"(
request { queue: "in" }
stage { name: "one" model: "scale" input { queue: "in" } output { queue: "mid" } }
stage { name: "two" model: "scale" input { queue: "mid" } output { queue: "out" } }
response { queue: "out" })";

absl::StatusOr<std::unique_ptr<Pipeline>> CreateFromFile(const std::string& text) {
  ModelFunctions real = Scaler(1, 1);
  real.signature.inputs[0].type = DType::kFloat32;
  ModelFunctions wide = Scaler(1, 1);
  wide.signature.inputs[0].axes.push_back({.size = 2});
  Loaders loaders(ToyLoader({{"./scale", Scaler(1, 2)},
                             {"./scale@odd", Scaler(2, 1)},
                             {"./add", Scaler(2, 1)},
                             {"./real", real},
                             {"./wide", wide}}));
  LARDER_ASSIGN_OR_RETURN(PipelineSpec spec, ParsePipeline(text, ""));
  return Pipeline::Create(std::move(spec), loaders);
}

TEST(PipelineFileTest, ReadsVersion1) {
  LARDER_ASSERT_OK_AND_ASSIGN(const PipelineSpec spec,
                              ReadPipelineFile("flow/sched/testdata/version_1.txtpb"));
  EXPECT_EQ(spec.max_in_flight, 50);
  EXPECT_EQ(spec.queue_capacity, 3);
  EXPECT_THAT(spec.queue_capacities, ElementsAre(Pair("sums", 7)));
  EXPECT_THAT(spec.request, ElementsAre(FieldsAre("in", ElementsAre("p", "q"))));
  EXPECT_THAT(spec.response, ElementsAre(FieldsAre("sums", ElementsAre("sum"))));
  const StageSpec& stage = spec.stages.at(0);
  EXPECT_EQ(stage.name, "adder");
  EXPECT_EQ(stage.model, "flow/sched/testdata/adder.bin");
  EXPECT_EQ(stage.loader, "/opt/npu/loader.so");
  EXPECT_THAT(stage.options, ElementsAre(Pair("precision", "high")));
  EXPECT_THAT(stage.devices, ElementsAre("npu:0", "npu:1"));
  EXPECT_EQ(stage.replicas, 2);
  EXPECT_THAT(stage.inputs.at(0).tensors, ElementsAre("a", "b"));
  EXPECT_EQ(stage.outputs.at(1).queue, "");
  EXPECT_THAT(stage.settings,
              FieldsAre(FieldsAre(9, milliseconds(20), true), FieldsAre(32, microseconds(150)),
                        Scheduling::kRoundRobin, milliseconds(40)));
}

TEST(PipelineFileTest, TakesWindowsFilesAndALoneStageWithNoPorts) {
  for (const std::string& text : {"\xEF\xBB\xBF" + absl::StrReplaceAll(kChain, {{"\n", "\r\n"}}),
                                  std::string("# Old Mac\rstage { model: 'scale' }")}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const auto pipeline, CreateFromFile(text));
    LARDER_ASSERT_OK_AND_ASSIGN(const auto outputs, pipeline->Call({{TensorOf({1})}}));
    EXPECT_THAT(NumbersOf(outputs.tensors[0]), ElementsAre(pipeline->stats().stages.size() * 2));
  }
}

TEST(PipelineFileTest, RefusesALaterVersionBeforeItsFields) {
  EXPECT_THAT(CreateFromFile("version: 2 novelty: 1"),
              StatusIs(StatusCode::kUnimplemented, HasSubstr("version is 2")));
}

TEST(PipelineFileTest, NamesEachMistake) {
  struct Mistake {
    const char* right;
    const char* wrong;
    std::string complaint;
  };
  const Mistake mistakes[] = {
      {kChain, "stage {", "got: the end of the file"},
      {kChain, "", "number of stages must be from 1"},
      {R"(name: "two")", R"(nam: "two")", "line 4, column 12"},
      {R"(name: "two")", R"(name: "one")", "two stages are named 'one'"},
      {R"(name: "two")", R"(name: "a\nb")", R"(not 'a\nb')"},
      {R"(name: "two")", R"(name: "two" replicas: 0)", "stage 'two': the replicas must be from 1"},
      {R"(name: "two")", R"(name: "two" scheduling: 9)", "scheduling must be"},
      {R"(name: "two")", R"(name: "two" batching { max_delay_us: -1 })", "delay"},
      {R"(input { queue: "mid" })", R"(input { queue: "typo" })", "nothing writes queue 'typo'"},
      {R"(input { queue: "mid" })", R"(input { queue: "in" })", "queue 'in' is read twice"},
      {R"(input { queue: "mid" })", "", "stage 'two': it reads no queue"},
      {R"(response { queue: "out" })", "", "nothing reads queue 'out'"},
      {"response", R"(queue { name: "x" capacity: 1 } response)", "nothing uses queue 'x'"},
      {"response", R"(request { queue: "x" } response { queue: "x" } response)", "past all stages"},
      {R"(output { queue: "mid" } }
stage {)",
       R"(output { queue: "mid" } input { queue: "back" } } stage { output { queue: "back" })",
       "cycle: one -> two -> one"},
      {R"("two" model: "scale")", R"("two" model: "real")",
       "queue 'mid' carries 'y', int64[N], to 'a', float32[N]"},
      {R"("two" model: "scale")", R"("two" model: "wide")", "to 'a', int64[N, 2]"},
      {R"("two" model: "scale")", R"("two" model: "add")",
       "queue 'mid' is given 1 tensors, and its reader takes 2"},
      {R"("scale" input { queue: "mid" })", R"("add" input { queue: "mid" tensors: "a" })",
       "no queue feeds input 'b'"},
      {R"(input { queue: "mid" })", R"(input { queue: "mid" tensors: "z" })",
       "stage 'two': the model has no input 'z', only: a"},
  };
  for (const Mistake& mistake : mistakes) {
    EXPECT_THAT(CreateFromFile(absl::StrReplaceAll(kChain, {{mistake.right, mistake.wrong}})),
                StatusIs(StatusCode::kInvalidArgument, HasSubstr(mistake.complaint)));
  }
  EXPECT_THAT(CreateFromFile(std::string("s\0t\0", 4)),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("UTF-16")));
  EXPECT_THAT(CreateFromFile("stage { name: 's' model: 'absent' }"),
              StatusIs(StatusCode::kNotFound, "stage 's': no such toy"));
  EXPECT_THAT(CreateFromFile("stage { model: 'scale' device: ['good', 'odd'] }"),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("replicas differ")));
}

}  // namespace
}  // namespace larder::sched
