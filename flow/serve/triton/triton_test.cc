// Serves repositories that were written for Triton, and calls Triton's extensions.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <future>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "flow/graph/testing/model_file.h"
#include "flow/serve/testing/server_fixture.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::serve {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// The lookup model as Triton's users declare it: an id is a row of one element.
constexpr char kBatched[] = R"(
    platform: "onnxruntime_onnx" max_batch_size: 3
    input { name: "ids" data_type: TYPE_INT64 dims: 1 reshape { shape: [] } })";

// Looks up the ids with "m", and adds up each of the rows with "sum".
constexpr char kEnsemble[] = R"(
    platform: "ensemble" max_batch_size: 3
    input { name: "ID" data_type: TYPE_INT64 dims: 1 }
    output [ { name: "TOTAL" data_type: TYPE_FP32 dims: 1 },
             { name: "ROW" data_type: TYPE_FP32 dims: 2 } ]
    ensemble_scheduling { step [
      { model_name: "sum" model_version: -1
        input_map { key: "x" value: "ROW" } output_map { key: "y" value: "TOTAL" } },
      { model_name: "m" model_version: -1
        input_map { key: "ids" value: "ID" } output_map { key: "rows" value: "ROW" } } ] })";

std::string BytesOf(const std::vector<int64_t>& ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(int64_t)};
}

auto Refused(std::string_view cause) { return AllOf(StartsWith("400"), HasSubstr(cause)); }

class TritonTest : public ServerFixture {
 protected:
  TritonTest() { WriteLookupModel(folder_, "m", 1); }

  void Configure(std::string_view name, std::string_view text) const {
    folder_.Write(absl::StrCat(name, "/config.pbtxt"), text);
  }

  std::string Load(std::string_view name, std::string_view version = "") const {
    return Http("POST", absl::StrCat("/v2/repository/models/", name, "/load"),
                version.empty() ? "" : absl::StrCat(R"({"parameters":{"version":)", version, "}}"));
  }

  // `model` may end in a version.
  std::string Infer(std::string_view model, std::string_view inputs) const {
    return Http("POST", absl::StrCat("/v2/models/", model, "/infer"), Body(inputs));
  }

  std::string Raw(std::string_view model, std::string_view bytes) const {
    return Http("POST", absl::StrCat("/v2/models/", model, "/infer"), bytes,
                "Inference-Header-Content-Length: 0\r\n");
  }

  ModelHandle Served(std::string_view name) const {
    return server_->repository().Find(name).value();
  }

  // The versions of "m" in service, each of which must answer with its own rows.
  std::string Versions() const {
    std::string versions;
    const std::vector<ModelHandle> models = server_->repository().FindAll("m").value();
    for (const ModelHandle& model : models) {
      const std::string& version = model->metadata.version;
      EXPECT_THAT(Infer("m/versions/" + version, Input("[3]")), HasSubstr("[" + version + ",3]"));
      absl::StrAppend(&versions, versions.empty() ? "" : " ", version);
    }
    EXPECT_THAT(Infer("m", Input("[3]")), HasSubstr("[" + models.back()->metadata.version + ",3]"));
    return versions;
  }

  void WriteEnsemble(std::string_view config = kEnsemble) const {
    Configure("m", kBatched);
    folder_.Write("sum/1/model.onnx", SerializeModel(R"(sum (float[N, 2] x) => (float[N] y) {
                                      y = ReduceSum<keepdims = 0>(x, last) })",
                                                     {{"last", Tensor::Of<int64_t>({1}, {1})}}));
    Configure("sum", R"(max_batch_size: 3
        output { name: "y" data_type: TYPE_FP32 dims: 1 reshape { shape: [] } })");
    std::filesystem::create_directories(folder_.PathOf("both/1"));
    Configure("both", config);
  }

  std::string AskEnsemble() const { return Infer("both", Input("[2,3]", "[2,1]", "ID")); }
};

TEST_F(TritonTest, APolicyServesSeveralVersionsAtOnce) {
  for (const int version : {2, 10}) WriteLookupModel(folder_, "m", version);
  Start();
  EXPECT_EQ(Versions(), "10");
  for (const auto& [policy, versions] : {std::pair("all {}", "1 2 10"),
                                         {"latest { num_versions: 2 }", "2 10"},
                                         {"latest {}", "10"},
                                         {"specific { versions: [1, 2] }", "1 2"}}) {
    Configure("m", absl::StrCat("version_policy { ", policy, " }"));
    EXPECT_EQ(Load("m"), "200 ");
    EXPECT_EQ(Versions(), versions);
    Start();
    EXPECT_EQ(Versions(), versions);
  }
  EXPECT_THAT(Infer("m/versions/10", Input("[3]")), HasSubstr("1 and 2 are in service, not '10'"));
  EXPECT_THAT(Http("GET", "/v2/models/m"), HasSubstr(R"("versions":["1","2"])"));
  EXPECT_THAT(Http("GET", "/v2/models/m/versions/1"), HasSubstr(R"("versions":["1"])"));
  EXPECT_EQ(Http("POST", "/v2/repository/index", R"({"ready":true})"),
            R"(200 [{"name":"m","version":"1","state":"READY","reason":""},)"
            R"({"name":"m","version":"2","state":"READY","reason":""}])");
  EXPECT_THAT(
      Http("GET", "/metrics"),
      AllOf(HasSubstr(R"(requests_total{model="m",status="OK",transport="http",version="1"} 1)"),
            HasSubstr(R"(table_lookups_total{model="m",table="table",version="2"} 2)")));
  EXPECT_EQ(Http("POST", "/v2/repository/models/m/unload"), "200 ");
  EXPECT_TRUE(server_->repository().InService().empty());
}

TEST_F(TritonTest, WhatWasRolledBackDoesNotReturnBesideOtherVersions) {
  for (const int version : {2, 3, 4}) WriteLookupModel(folder_, "m", version);
  Configure("m", "version_policy { all {} }");
  Start();
  EXPECT_EQ(Load("m", "4"), "200 ");
  // Version 3 has served, although it is neither pinned nor in service now.
  EXPECT_EQ(Http("POST", "/v2/repository/models/m/unload"), "200 ");
  EXPECT_EQ(Load("m", "2"), "200 ");
  EXPECT_EQ(Versions(), "1 2");
  WriteLookupModel(folder_, "m", 5);
  Start();
  EXPECT_EQ(Versions(), "1 2");
  EXPECT_EQ(Load("m"), "200 ");
  EXPECT_EQ(Versions(), "1 2 5");
  Start();
  EXPECT_EQ(Versions(), "1 2 5");
}

TEST_F(TritonTest, ABrokenVersionLeavesTheOthersInService) {
  Configure("m", "version_policy { all {} }");
  Start();
  folder_.Write("m/2/model.onnx", "not a model");
  EXPECT_THAT(Load("m"), Refused("version 2 is not loaded"));
  EXPECT_EQ(Versions(), "1");
  WriteLookupModel(folder_, "m", 3);
  std::filesystem::remove(folder_.PathOf("m/1/model.onnx"));
  EXPECT_THAT(Load("m"), Refused("version 3 is in service, but model 'm' version 2 is not loaded"));
  EXPECT_EQ(Versions(), "1 3");
}

TEST_F(TritonTest, TheConfigDecidesWhatClientsSendAndReceive) {
  Configure("m", absl::StrCat(kBatched, R"(
      output { name: "inverse" data_type: TYPE_FP32 dims: [2, 1] reshape { shape: 2 } })"));
  Start();
  EXPECT_THAT(Http("GET", "/v2/models/m"),
              EndsWith(R"("inputs":[{"name":"ids","datatype":"INT64","shape":[-1,1]}],)"
                       R"("outputs":[{"name":"inverse","datatype":"FP32","shape":[-1,2,1]}]})"));
  EXPECT_THAT(Infer("m", Input("[1,2]", "[2,1]")),
              EndsWith(R"("outputs":[{"name":"inverse","datatype":"FP32","shape":[2,2,1],)"
                       R"("data":[1,1,1,0.5]}]})"));
  EXPECT_THAT(Infer("m", Input("[1,2]", "[2]")), Refused("must be int64[-1, 1], not int64[2]"));
  EXPECT_THAT(Infer("m", Input("[0,1,2,3]", "[4,1]")), Refused("max_batch_size, 3"));
  EXPECT_THAT(Http("GET", "/v2/models/m/versions/1/config"),
              AllOf(HasSubstr(R"("max_batch_size":3)"), HasSubstr(R"("data_type":"TYPE_INT64")"),
                    HasSubstr(R"("dims":[2,1])")));
}

TEST_F(TritonTest, AConfigThatWouldChangeAnswersFailsTheLoadByName) {
  Start();
  for (const auto& [text, cause] : {
           std::pair("sequence_batching { direct {} }", "'sequence_batching'"),
           {"batch_input [ { kind: BATCH_ELEMENT_COUNT } ]", "'batch_input'"},
           {"batch_output {}", "'batch_output'"},
           {"cc_model_filenames { key: '7.5' value: 'other.onnx' }", "'cc_model_filenames'"},
           {"model_operations { op_library_filename: 'ops.so' }", "'model_operations'"},
           {"model_repository_agents { agents { name: 'decrypt' } }", "'model_repository_agents'"},
           {"model_transaction_policy { decoupled: true }", "'decoupled'"},
           {"input { name: 'ids' allow_ragged_batch: true }", "'allow_ragged_batch'"},
           {"output { name: 'rows' is_shape_tensor: true }", "'is_shape_tensor'"},
           {"platform: 'tensorrt_plan'", "'tensorrt_plan'"},
           {"backend: 'python'", "'python'"},
           {"platform: 'ensemble'", "go together"},
           {"default_model_filename: '../1/model.onnx'", "'default_model_filename'"},
           {"input { name: 'ids' reshpe {} }", "reshpe"},
           {"input { name: 'id' data_type: TYPE_INT64 dims: -1 }", "input 'id': the model has no"},
           {"input { name: 'ids' data_type: TYPE_INT32 dims: -1 }", "TYPE_INT64"},
           {"input { name: 'ids' data_type: TYPE_INT64 dims: -2 }", "not a valid shape"},
           {"output { name: 'rows' data_type: TYPE_FP32 dims: [-1, 3] }", "make it [-1, 3]"},
           {"input { name: 'ids' data_type: TYPE_INT64 dims: [-1, 2] reshape { shape: -1 } }",
            "'reshape' cannot turn [-1, 2] into [-1]"},
       }) {
    Configure("m", text);
    EXPECT_THAT(Load("m"), AllOf(Refused(cause), HasSubstr("m/config.pbtxt: "))) << text;
  }
  EXPECT_EQ(Versions(), "1");
}

TEST_F(TritonTest, TheConfigSetsTheFileTheReplicasAndTheBatching) {
  std::filesystem::rename(folder_.PathOf("m/1/model.onnx"), folder_.PathOf("m/1/ranker.onnx"));
  const std::string config = absl::StrCat(kBatched, "default_model_filename: 'ranker.onnx'");
  Configure("m", config + "instance_group [ { count: 2 kind: KIND_GPU }, {}, { passive: true } ]");
  Start();
  EXPECT_EQ(Served("m")->service->pipeline().stats().stages.at(0).replicas.size(), 3);

  // Neither request is answered until the other has arrived.
  Configure("m", config + R"(
      dynamic_batching { preferred_batch_size: [1, 2] max_queue_delay_microseconds: 600000000 })");
  EXPECT_EQ(Load("m"), "200 ");
  std::future<std::string> other = std::async([&] { return Infer("m", Input("[2]", "[1,1]")); });
  EXPECT_THAT(Infer("m", Input("[3]", "[1,1]")), HasSubstr("[1,3]"));
  EXPECT_THAT(other.get(), HasSubstr("[1,2]"));
  EXPECT_THAT(Http("GET", "/v2/models/m/stats"),
              HasSubstr(R"("inference_count":2,"execution_count":1)"));
}

TEST_F(TritonTest, WarmUpSamplesRunBeforeAVersionServes) {
  Configure("m", absl::StrCat(kBatched, R"(model_warmup [
      { name: "zeros" batch_size: 3 count: 2
        inputs { key: "ids" value { data_type: TYPE_INT64 dims: 1 random_data: true } } },
      { name: "typical" batch_size: 2
        inputs { key: "ids" value { data_type: TYPE_INT64 dims: 1 input_data_file: "ids" } } } ])"));
  folder_.Write("m/warmup/ids", BytesOf({2}));
  Start();
  EXPECT_EQ(Served("m")->service->Tables().at(0).lookups, 8);
  EXPECT_EQ(Served("m")->Statistics().runs, 0);
  folder_.Write("m/warmup/ids", BytesOf({99}));
  EXPECT_THAT(Load("m"), AllOf(Refused("model_warmup 'typical'"), HasSubstr("99")));
}

TEST_F(TritonTest, AnEnsembleRunsItsMembersAndFollowsTheirVersions) {
  WriteEnsemble();
  Start();
  EXPECT_THAT(
      AskEnsemble(),
      EndsWith(R"("outputs":[{"name":"TOTAL","datatype":"FP32","shape":[2,1],"data":[3,4]},)"
               R"({"name":"ROW","datatype":"FP32","shape":[2,2],"data":[1,2,1,3]}]})"));
  EXPECT_EQ(Served("m")->service->Tables().at(0).lookups, 2) << "The table is shared.";

  WriteLookupModel(folder_, "m", 2);
  EXPECT_EQ(Load("both"), "200 ");
  EXPECT_THAT(AskEnsemble(), HasSubstr("[3,4]"));
  EXPECT_EQ(Load("m"), "200 ");
  EXPECT_THAT(AskEnsemble(), HasSubstr("[4,5]"));
  EXPECT_EQ(Load("m", "1"), "200 ");
  EXPECT_THAT(AskEnsemble(), HasSubstr("[3,4]"));

  EXPECT_EQ(Http("POST", "/v2/repository/models/m/unload"), "200 ");
  EXPECT_THAT(AskEnsemble(), StartsWith("404"));
  EXPECT_EQ(Load("both"), "200 ");
  EXPECT_THAT(AskEnsemble(), HasSubstr("[3,4]"));

  std::filesystem::rename(WriteLookupModel(folder_, ".staged", 7),
                          folder_.PathOf("m/1/model.onnx"));
  EXPECT_THAT(Load("both"), Refused("has changed since the model was loaded"));
  EXPECT_THAT(AskEnsemble(), HasSubstr("[3,4]"));
}

TEST_F(TritonTest, AnEnsembleStopsOnlyForAMemberThatWasRolledBack) {
  WriteLookupModel(folder_, "m", 2);
  WriteEnsemble(
      absl::StrReplaceAll(kEnsemble, {{"\"m\" model_version: -1", "\"m\" model_version: 2"}}));
  Start();
  EXPECT_EQ(Load("m", "2"), "200 ");
  WriteLookupModel(folder_, "m", 3);
  EXPECT_THAT(Load("m", "3"), Refused("the ensemble 'both' keeps its old steps"));
  EXPECT_THAT(AskEnsemble(), HasSubstr("[4,5]"));
  EXPECT_THAT(Load("m", "1"),
              Refused("version 1 is in service, but the ensemble 'both' is unloaded"));
  EXPECT_THAT(AskEnsemble(), StartsWith("404"));
}

TEST_F(TritonTest, AnEnsembleThatCannotRunSaysWhy) {
  WriteEnsemble();
  Start();
  struct Change {
    std::string_view from, to, cause;
  };
  for (const auto& [from, to, cause] : {
           Change{"\"sum\"", "\"absent\"", "no model 'absent' is loaded"},
           {"\"sum\"", "\"both\"", "'both' is an ensemble or a pipeline"},
           {"key: \"x\"", "key: \"z\"", "model 'sum' has no input 'z'"},
           {"value: \"ID\"", "value: \"OTHER\"", "'OTHER' must come from one input or step"},
           {"value: \"TOTAL\"", "value: \"ROW\"", "but comes from 2"},
       }) {
    Configure("both", absl::StrReplaceAll(kEnsemble, {{from, to}}));
    EXPECT_THAT(Load("both"), Refused(cause)) << to;
  }
}

TEST_F(TritonTest, AnEnsembleReshapesBetweenItsSteps) {
  WriteEnsemble();
  Configure("m", absl::StrCat(kBatched, R"(
      output { name: "rows" data_type: TYPE_FP32 dims: [1, 2] reshape { shape: 2 } })"));
  folder_.Write(
      "sum/2/model.onnx",
      SerializeModel("first (float[N, 1, 2] x) => (float[N] y) { y = ReduceSum<keepdims = "
                     "0>(x, axes) }",
                     {{"axes", Tensor::Of<int64_t>({2}, {1, 2})}}));
  Start();
  EXPECT_THAT(AskEnsemble(), AllOf(StartsWith("200"), HasSubstr(R"("shape":[2,1],"data":[3,4])")));
}

TEST_F(TritonTest, AScalarMayBeSentAsOneElement) {
  folder_.Write("s/1/model.onnx", SerializeModel("neg (int64 x) => (int64 y) { y = Neg(x) }"));
  Start();
  for (const char* const shape : {"[]", "[1]"})
    EXPECT_THAT(Infer("s", Input("[5]", shape, "x")), HasSubstr(R"("shape":[],"data":[-5])"));
  EXPECT_THAT(Infer("s", Input("[5,6]", "[2]", "x")), Refused("not int64[2]"));
  Configure("s", R"(input { name: "x" data_type: TYPE_INT64 dims: 1 }
                    output { name: "y" data_type: TYPE_INT64 dims: 1 })");
  EXPECT_EQ(Load("s"), "200 ");
  EXPECT_THAT(Infer("s", Input("[5]", "[1]", "x")), HasSubstr(R"("shape":[1],"data":[-5])"));
}

TEST_F(TritonTest, ARawBinaryRequestTakesItsShapeFromItsLength) {
  folder_.Write("grid/1/model.onnx",
                SerializeModel("neg (int64[N, M] x) => (int64[N, M] y) { y = Neg(x) }"));
  folder_.Write("two/1/model.onnx",
                SerializeModel("add (int64[N] a, int64[N] b) => (int64[N] y) { y = Add(a, b) }"));
  folder_.Write("text/1/model.onnx",
                SerializeModel("echo (string[1] x) => (string[1] y) { y = Identity(x) }"));
  Start();
  EXPECT_THAT(Raw("m", BytesOf({1, 2, 3})),
              HasSubstr(R"("shape":[3,2],"parameters":{"binary_data_size":24})"));
  EXPECT_THAT(Raw("m", "123456789"), Refused("the data has 9"));
  EXPECT_THAT(Raw("two", BytesOf({1})), Refused("one input, not 2"));
  EXPECT_THAT(Raw("text", "hello"), EndsWith(std::string("\5\0\0\0hello", 9)));
  EXPECT_THAT(Raw("grid", BytesOf({1, 2})), Refused("cannot tell the shape"));
  Configure("grid", "max_batch_size: 8");
  EXPECT_EQ(Load("grid"), "200 ");
  EXPECT_THAT(Raw("grid", BytesOf({1, 2})),
              AllOf(HasSubstr(R"("shape":[1,2])"), EndsWith(BytesOf({-1, -2}))));
}

TEST_F(TritonTest, StatisticsCountEachVersionsRequests) {
  Configure("m", absl::StrCat(kBatched, "version_policy { all {} }"));
  WriteLookupModel(folder_, "m", 2);
  Start();
  EXPECT_THAT(Infer("m", Input("[0,1,2]", "[3,1]")), StartsWith("200"));
  EXPECT_THAT(Infer("m", Input("[99]", "[1,1]")), StartsWith("400"));
  EXPECT_THAT(Http("GET", "/v2/models/m/versions/2/stats"),
              AllOf(HasSubstr(R"("inference_count":3,"execution_count":2)"),
                    HasSubstr(R"("success":{"count":1,)"), HasSubstr(R"("fail":{"count":1,)"),
                    Not(HasSubstr(R"("last_inference":0)")), Not(HasSubstr(R"("version":"1")"))));
  for (const char* const path : {"/v2/models/stats", "/v2/models/m/stats"}) {
    EXPECT_THAT(Http("GET", path), AllOf(HasSubstr(R"("version":"1","last_inference":0)"),
                                         HasSubstr(R"("version":"2")")));
  }
  EXPECT_THAT(Http("GET", "/v2/models/other/stats"), StartsWith("404"));
}

TEST_F(TritonTest, AnEnsemblesWaitsAndRunsCountForItsMembers) {
  WriteEnsemble();
  Configure("m",
            absl::StrCat(kBatched, "dynamic_batching { max_queue_delay_microseconds: 20000 }"));
  Start();
  const auto start = std::chrono::steady_clock::now();
  EXPECT_THAT(AskEnsemble(), StartsWith("200"));
  const auto elapsed = std::chrono::steady_clock::now() - start;
  const std::vector<ModelHandle> all = server_->repository().InService();
  const ModelStatistics both = Served("both")->Statistics(all);
  const ModelStatistics first = Served("m")->Statistics(all);
  const ModelStatistics second = Served("sum")->Statistics(all);
  for (const ModelStatistics& each : {both, first, second}) {
    EXPECT_EQ(each.requests_run, 1) << each.name;
    EXPECT_GT(each.running.count(), 0) << each.name;
  }
  EXPECT_GE(first.waiting, std::chrono::milliseconds(20));
  EXPECT_EQ(both.waiting, first.waiting + second.waiting);
  EXPECT_LE(both.waiting + both.running, elapsed);
}

TEST_F(TritonTest, SharedMemoryHasNoRegions) {
  Start();
  for (const std::string root : {"/v2/systemsharedmemory", "/v2/cudasharedmemory"}) {
    EXPECT_EQ(Http("GET", root + "/status"), "200 []");
    EXPECT_THAT(Http("GET", root + "/region/r/status"), StartsWith("404"));
    EXPECT_EQ(Http("POST", root + "/unregister"), "200 ");
    EXPECT_EQ(Http("POST", root + "/region/r/unregister"), "200 ");
    EXPECT_THAT(Http("POST", root + "/region/r/register", "{}"), StartsWith("501"));
  }
}

}  // namespace
}  // namespace larder::serve
