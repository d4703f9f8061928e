#include "flow/serve/server.h"

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"
#include "flow/model/import_tables.h"
#include "flow/serve/client/grpc_client.h"
#include "flow/serve/client/http_client.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "flow/serve/testing/models.h"
#include "flow/serve/testing/server_fixture.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/store.h"
#include "ps/store/valkey/backend.h"
#include "ps/testing/valkey_server.h"

namespace larder::serve {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using enum absl::StatusCode;

constexpr char kInfer[] = "/v2/models/m/infer";

std::string GrpcBody(int64_t id) { return EncodeGrpcInfer({"m"}, LookupInputs(id)); }

class ServerTest : public ServerFixture {
 protected:
  // One request is accepted at a time, and waits for more rows that never come.
  void StartStuck() {
    Start({}, {.batching = {.max_rows = 100, .max_delay = std::chrono::seconds(50)},
               .max_in_flight = 1});
  }

  HttpClient Connect() const { return HttpClient::Connect(server_->http_port()).value(); }

  void AwaitMetric(std::string_view line) const {
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!absl::StrContains(Http("GET", "/metrics"), line)) {
      ASSERT_LT(std::chrono::steady_clock::now(), give_up) << line << Http("GET", "/metrics");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  void AwaitInFlight(int count) const {
    AwaitMetric(absl::StrCat("larder_requests_in_flight{model=\"m\"} ", count, "\n"));
  }

  const std::string model_path_ = WriteLookupModel(folder_, "m", 2);
};

TEST_F(ServerTest, DescribesItselfAndItsModels) {
  Start();
  EXPECT_EQ(server_->host(), "127.0.0.1");
  for (const char* const path : {"/v2/models/m/ready", "/v2/models/m/versions/2/ready"})
    EXPECT_EQ(Http("GET", path), R"(200 {"name":"m","ready":true})");
  EXPECT_EQ(Http("GET", "/v2/models/m/versions/1/ready"), R"(400 {"name":"m","ready":false})");
  EXPECT_THAT(Http("GET", "/v2"), HasSubstr("binary_tensor_data"));
  EXPECT_EQ(Http("GET", "/v2/models/m"),
            R"(200 {"name":"m","versions":["2"],"platform":"onnx_onnxv1","inputs":[)"
            R"({"name":"ids","datatype":"INT64","shape":[-1]}],"outputs":[)"
            R"({"name":"rows","datatype":"FP32","shape":[-1,2]},)"
            R"({"name":"inverse","datatype":"FP32","shape":[-1,2]}]})");
  EXPECT_EQ(Http("POST", "/v2/repository/index"),
            R"(200 [{"name":"m","version":"2","state":"READY","reason":""}])");
}

TEST_F(ServerTest, SavesItsHotIdsWhileItRunsAndWhenItStops) {
  constexpr int64_t kRows = 50'000;
  WriteLookupModel(folder_, "m", 3, kRows);
  const TempFolder hot_ids;
  const auto restart = [&](std::chrono::milliseconds first_save) {
    Start({.hot_ids_dir = hot_ids.path(), .first_save = first_save},
          {.runtime = {.device_cache = CacheSize::Percent(50)}});
  };
  const auto missed = [&](int64_t count) {
    return ShareMissed(*server_->repository().Find("m").value()->service, count, kRows);
  };
  restart(std::chrono::hours(1));
  EXPECT_GT(missed(200), 0.95);
  EXPECT_TRUE(hot_ids.List().empty());

  restart(std::chrono::milliseconds(1));
  EXPECT_LT(missed(200), 0.05);
  EXPECT_GT(missed(400), 0.45);
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (HotIds::Load(hot_ids.PathOf("m.hot_ids")).value().size() < 300) {
    ASSERT_LT(std::chrono::steady_clock::now(), give_up);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

TEST_F(ServerTest, GivesTheRequestedOutputsAndCountsThem) {
  Start();
  EXPECT_EQ(Http("POST", kInfer, Body(Input("[0]"), R"(,"id":"7","outputs":[{"name":"inverse"}])")),
            R"(200 {"model_name":"m","model_version":"2","id":"7","outputs":[)"
            R"({"name":"inverse","datatype":"FP32","shape":[1,2],"data":[0.5,"Infinity"]}]})");
  EXPECT_EQ(grpc_->Call("ModelInfer", GrpcBody(2)).value(),
            EncodeGrpcInfer({.model_name = "m",
                             .model_version = "2",
                             .outputs = {{"rows", Tensor::Of<float>({1, 2}, {2, 2})},
                                         {"inverse", Tensor::Of<float>({1, 2}, {0.5, 0.5})}}})
                .value());
  Http("POST", "/v2/models/stranger/infer", Body(""));
  const std::string metrics = Http("GET", "/metrics");
  for (const char* const line : {
           R"(larder_requests_total{model="m",status="OK",transport="grpc"} 1)",
           R"(larder_requests_total{model="",status="NOT_FOUND",transport="http"} 1)",
           R"(larder_request_seconds_count{model="m"} 2)",
           R"(larder_non_finite_outputs_total{model="m",output="inverse"} 1)",
           R"(larder_model_info{model="m",version="2"} 1)",
           R"(larder_table_lookups_total{model="m",table="table"} 2)",
       }) {
    EXPECT_THAT(metrics, HasSubstr(line));
  }
  EXPECT_THAT(metrics, Not(HasSubstr("stranger")));
}

TEST_F(ServerTest, BadHttpRequestsGetTheProtocolsErrorAndHarmNoOther) {
  Start({.max_request_bytes = 1000});
  const std::string good = Input("[1]");
  struct Case {
    int status;
    std::string cause;
    std::string body;
    std::string path = kInfer;
    std::string headers;
  };
  const std::vector<Case> cases = {
      {400, "malformed JSON", "{"},
      {400, "9007199254740993", Body(Input("[9007199254740993]"))},
      {400, "ids", Body(Input("[[1]]", "[1,1]"))},
      {400, "over the limit", Body(Input("[1]", "[99999999999]"))},
      {400, "takes INT64, not INT32", Body(Input("[1]", "[1]", "ids", "INT32"))},
      {400, "no input 'x'", Body(Input("[1]", "[1]", "x"))},
      {400, "'ids' is missing", Body("")},
      {400, "'ids' appears twice", Body(good + "," + good)},
      {400, "no output 'x'", Body(good, R"(,"outputs":[{"name":"x"}])")},
      {400, "not supported",
       Body(good, R"(,"outputs":[{"name":"rows","parameters":{"classification":1}}])")},
      {400, "wrong type", Body(good, R"(,"parameters":{"timeout":"1"})")},
      {400, "the body has", Body(good), kInfer, "Inference-Header-Content-Length: 999\r\n"},
      {400, "not a number", Body(good), kInfer, "Inference-Header-Content-Length: -1\r\n"},
      {413, "over the limit", std::string(1001, ' ')},
      {404, "no model 'x'", Body(good), "/v2/models/x/infer"},
      {404, "not '1'", Body(good), "/v2/models/m/versions/1/infer"},
      {404, "nothing at", "", "/v2/repository/models/..%2Fm/load"},
      {404, "no model '..'", "", "/v2/repository/models/../load"},
      {405, "takes GET", "", "/metrics"},
      {403, "web page", "", "/v2/repository/models/m/unload", "Origin: null\r\n"},
  };
  HttpClient bystander = Connect();
  for (const Case& bad : cases) {
    const std::string answer = Http("POST", bad.path, bad.body, bad.headers);
    EXPECT_THAT(answer, StartsWith(absl::StrCat(bad.status, R"( {"error":")")));
    EXPECT_THAT(answer, HasSubstr(bad.cause));
    EXPECT_EQ(bystander.Ask(FormatHttpRequest("POST", kInfer, Body(good))).value().status, 200);
  }
}

TEST_F(ServerTest, BadGrpcRequestsGetTheProtocolsErrorAndHarmNoOther) {
  Start({.max_request_bytes = 1000});
  EXPECT_THAT(grpc_->Call("ModelInfer", GrpcBody(99)), StatusIs(kInvalidArgument, HasSubstr("99")));
  EXPECT_THAT(grpc_->Call("ModelInfer", "\xff"), StatusIs(kInvalidArgument));
  EXPECT_THAT(grpc_->Call("ModelInfer", ""), StatusIs(kNotFound));
  EXPECT_THAT(grpc_->Call("ModelInfer", std::string(1001, 'x')), StatusIs(kResourceExhausted));
  EXPECT_THAT(grpc_->Call("TraceSetting", ""), StatusIs(kUnimplemented));
  EXPECT_THAT(grpc_->Call("RepositoryModelLoad", "\x12\x04../m"), StatusIs(kNotFound));
  LARDER_EXPECT_OK(grpc_->Call("ModelInfer", GrpcBody(1)));
}

TEST_F(ServerTest, AClientThatLeavesFreesItsPlaceInAFullQueue) {
  StartStuck();
  std::optional<HttpClient> client = Connect();
  LARDER_ASSERT_OK(client->Send(FormatHttpRequest("POST", kInfer, Body(Input("[1]")))));
  AwaitInFlight(1);
  EXPECT_THAT(Http("POST", kInfer, Body(Input("[1]"))), StartsWith("429"));
  EXPECT_THAT(grpc_->Call("ModelInfer", GrpcBody(1)), StatusIs(kResourceExhausted));
  client.reset();
  AwaitMetric(R"(status="CANCELLED",transport="http"} 1)");
  AwaitInFlight(0);

  const GrpcClient::Pending call = grpc_->Begin("ModelInfer", GrpcBody(1), {});
  AwaitInFlight(1);
  call.cancel();
  AwaitMetric(R"(status="CANCELLED",transport="grpc"} 1)");
  AwaitInFlight(0);
}

TEST_F(ServerTest, DeadlinesReachTheScheduler) {
  StartStuck();
  EXPECT_THAT(Http("POST", kInfer, Body(Input("[1]"), R"(,"parameters":{"timeout":1000})")),
              StartsWith("504"));
  AwaitInFlight(0);
  EXPECT_THAT(grpc_->Begin("ModelInfer", GrpcBody(1), {.timeout = std::chrono::milliseconds(200)})
                  .answer.get(),
              StatusIs(kDeadlineExceeded));
  AwaitInFlight(0);
}

TEST_F(ServerTest, AStreamGoesOnAfterABadRequest) {
  Start();
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<std::string> responses,
                              grpc_->Stream("ModelStreamInfer", {GrpcBody(99), GrpcBody(1)}));
  EXPECT_THAT(responses, testing::ElementsAre(HasSubstr("99"), HasSubstr("inverse")));
}

TEST_F(ServerTest, TakesAndGivesGzip) {
  Start({.max_request_bytes = 10'000});
  const auto ask = [&](int rows, std::string_view accepted) {
    const std::string ids = absl::StrCat("[", absl::StrJoin(std::vector(rows, 3), ","), "]");
    return Connect()
        .Ask(FormatHttpRequest(
            "POST", kInfer, Gzip(Body(Input(ids, absl::StrCat("[", rows, "]")))),
            absl::StrCat("Content-Encoding: gzip\r\nAccept-Encoding: ", accepted, "\r\n")))
        .value();
  };
  MemoryBudget memory(1 << 20);
  Payload reply = {MemoryClaim(memory), ask(1000, "br, gzip").body, /*is_compressed=*/true};
  LARDER_ASSERT_OK(reply.Decompress(1 << 20));
  EXPECT_THAT(reply.bytes, HasSubstr("[2,3,2,3,"));
  EXPECT_EQ(reply.bytes, ask(1000, "gzip;q=0").body);
  EXPECT_EQ(ask(10'000, "gzip").status, 413);
}

TEST_F(ServerTest, SaysAtWhichStepARequestCanNeverFit) {
  const auto memory = std::make_shared<MemoryBudget>(4 << 20);
  Start({.message_memory = 3 << 20}, {.runtime = {.work_memory = memory}});
  const auto as_json = [&](int rows) {
    const std::string ids = absl::StrCat("[", absl::StrJoin(std::vector(rows, 3), ","), "]");
    return Http("POST", kInfer, Body(Input(ids, absl::StrCat("[", rows, "]"))));
  };
  const auto over_grpc = [&](int64_t rows) {
    const Tensor ids = Tensor::Of<int64_t>({rows}, std::vector<int64_t>(rows, 3));
    return grpc_->Call("ModelInfer", EncodeGrpcInfer({"m"}, {{"ids", ids}})).status();
  };
  EXPECT_THAT(as_json(1'500'000), StartsWith(R"(413 {"error":"the request needs)"));
  EXPECT_THAT(as_json(500'000), StartsWith(R"(400 {"error":"decoding the request needs)"));
  EXPECT_THAT(as_json(30'000), StartsWith(R"(400 {"error":"the reply needs)"));
  // It needs too much to run whole, so it runs in parts.
  LARDER_EXPECT_OK(over_grpc(40'000));
  EXPECT_THAT(as_json(10'000), StartsWith("200"));
}

TEST_F(ServerTest, RepliesThatTogetherExceedTheBudgetAllGoOut) {
  folder_.Write("wide/1/model.onnx", SerializeModel(R"(
      g (int64[N] ids) => (int64[N, 30000] y) <int64[1] axes = {1}, int64[2] copies = {1, 30000}> {
        column = Unsqueeze(ids, axes)
        y = Tile(column, copies)
      })"));
  Start({.message_memory = 1 << 20},
        {.runtime = {.work_memory = std::make_shared<MemoryBudget>(2 << 20)}});
  const std::vector<std::string> requests(100, EncodeGrpcInfer({"wide"}, LookupInputs(1)));
  std::vector<GrpcClient::Pending> calls;
  for (const std::string& request : requests)
    calls.push_back(grpc_->Begin("ModelInfer", request, {}));
  const auto is_whole = testing::SizeIs(testing::Gt(240'000));
  EXPECT_THAT(grpc_->Stream("ModelStreamInfer", requests), IsOkAndHolds(testing::Each(is_whole)));
  for (GrpcClient::Pending& call : calls) EXPECT_THAT(call.answer.get(), IsOkAndHolds(is_whole));
}

TEST_F(ServerTest, ADrainThatRunsOutOfTimeStillAnswers) {
  Start({.drain_time = std::chrono::milliseconds(1)},
        {.batching = {.max_rows = 100, .max_delay = std::chrono::seconds(50)}});
  GrpcClient::Pending call = grpc_->Begin("ModelInfer", GrpcBody(1), {});
  HttpClient client = Connect();
  LARDER_ASSERT_OK(client.Send(FormatHttpRequest("POST", kInfer, Body(Input("[1]")))));
  AwaitInFlight(2);
  const std::jthread drain([&] { server_->Drain(); });
  EXPECT_THAT(call.answer.get(), StatusIs(kUnavailable));
  EXPECT_EQ(HttpClient(std::move(client)).Receive().value().status, 503);
}

TEST_F(ServerTest, ATokenGuardsAllButTheProbes) {
  Start({.token = BearerToken::FromFile(folder_.Write("token", "s3cret\n")).value()});
  EXPECT_THAT(Http("GET", "/v2/health/ready"), StartsWith("200"));
  LARDER_EXPECT_OK(grpc_->Call("ServerLive", ""));
  for (const char* const path : {"/metrics", "/v2", "/v2/models/m/ready", "/nowhere"}) {
    EXPECT_THAT(Http("GET", path), StartsWith("401"));
  }
  for (const std::string shown : {"Bearer s3cret", "bearer s3cret", "Bearer s3cre",
                                  "Bearer s3crets", "Bearer", "s3cret", ""}) {
    const bool is_right = shown.ends_with(" s3cret");
    EXPECT_THAT(Http("POST", kInfer, Body(Input("[1]")), "Authorization: " + shown + "\r\n"),
                StartsWith(is_right ? "200" : "401"));
    EXPECT_THAT(grpc_->Begin("ModelInfer", GrpcBody(1), {.authorization = shown}).answer.get(),
                StatusIs(is_right ? kOk : kUnauthenticated));
  }
  EXPECT_THAT(BearerToken::FromFile(folder_.Write("token", "\n")), StatusIs(kInvalidArgument));
}

TEST_F(ServerTest, ProbesAreAnsweredPastTheConnectionLimit) {
  Start({.max_connections = 1});
  const HttpClient holder = Connect();
  EXPECT_THAT(Http("GET", "/v2"), StartsWith("503"));
  EXPECT_THAT(Http("GET", "/v2/health/live"), StartsWith("200"));
}

TEST_F(ServerTest, DoesNotShareAPort) {
  Start();
  for (const int port : {server_->http_port(), server_->grpc_port()}) {
    for (const ServerOptions& options : {ServerOptions{.http_port = port}, {.grpc_port = port}}) {
      EXPECT_THAT(std::string(Server::Start(ModelFiles::InFolder(folder_.path()), *host_, options)
                                  .status()
                                  .message()),
                  HasSubstr(absl::StrCat(port, ": cannot listen: Address already in use")));
    }
  }
}

TEST_F(ServerTest, AStoreOutageIsUnavailableAndLeavesTheServerLive) {
  ps::ValkeyServer valkey;
  const auto store = std::make_shared<const ps::Store>(
      ps::Store::Open(valkey.uri(), {ps::ValkeyBackend()}, {.timeout = std::chrono::seconds(1)})
          .value());
  LARDER_ASSERT_OK(ImportTables(model_path_, *store));
  Start({}, {.runtime = {.device_cache = CacheSize::Bytes(0),
                         .host_cache = CacheSize::Bytes(0),
                         .store = store}});
  EXPECT_THAT(Http("POST", kInfer, Body(Input("[0]"))), StartsWith("200"));

  valkey.Freeze();
  EXPECT_THAT(Http("POST", kInfer, Body(Input("[1]"))), StartsWith("503"));
  EXPECT_THAT(Http("GET", "/v2/health/live"), StartsWith("200"));
  AwaitMetric(R"(larder_table_store_errors_total{model="m",table="table"} 1)");
  valkey.Thaw();
  // Misses fail until a probe has found the store again.
  while (!absl::StrContains(Http("POST", kInfer, Body(Input("[2]"))), "[2,2]"))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));

  valkey.Kill();
  EXPECT_THAT(grpc_->Call("ModelInfer", GrpcBody(3)), StatusIs(kUnavailable));
  EXPECT_EQ(grpc_->Call("ServerLive", "").value(), EncodeGrpcVerdict(true));
}

}  // namespace
}  // namespace larder::serve
