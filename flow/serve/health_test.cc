// Liveness, readiness, and who may load and unload models.

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/sim/backend.h"
#include "device/sim/control.h"
#include "flow/serve/api/grpc_api.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "flow/serve/testing/server_fixture.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::serve {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using enum absl::StatusCode;

constexpr char kHealthCheck[] = "/grpc.health.v1.Health/Check";
// The bytes of a HealthCheckResponse.
constexpr char kServing[] = "\x08\x01";
constexpr char kNotServing[] = "\x08\x02";

// Checks every probe of both transports.
void ExpectHealth(const Server& server, bool live, bool ready) {
  EXPECT_EQ(AskHttp(server.http_port(), "GET", "/v2/health/live"),
            live ? R"(200 {"live":true})" : R"(400 {"live":false})");
  EXPECT_EQ(AskHttp(server.http_port(), "GET", "/v2/health/ready"),
            ready ? R"(200 {"ready":true})" : R"(400 {"ready":false})");
  const GrpcClient grpc(server.grpc_port());
  EXPECT_THAT(grpc.Call("ServerLive", ""), IsOkAndHolds(EncodeGrpcVerdict(live)));
  EXPECT_THAT(grpc.Call("ServerReady", ""), IsOkAndHolds(EncodeGrpcVerdict(ready)));
  EXPECT_THAT(grpc.Call(kHealthCheck, ""), IsOkAndHolds(ready ? kServing : kNotServing));
  EXPECT_THAT(grpc.Call(kHealthCheck, "\x0a\x08liveness"),
              IsOkAndHolds(live ? kServing : kNotServing));
}

class HealthTest : public ServerFixture {
 protected:
  std::string Ask(std::string_view ids = "[1]") const {
    return Http("POST", "/v2/models/m/infer", Body(Input(ids)));
  }

  BearerToken Token(const std::string& word) const {
    return BearerToken::FromFile(folder_.Write(word, word)).value();
  }

  const std::string path_ = WriteLookupModel(folder_, "m", 1);
};

TEST_F(HealthTest, ProbesAreAnsweredWhileTheModelsLoad) {
  WriteLookupModel(folder_, "n", 1);
  const Server* starting = nullptr;
  int loads = 0;
  // At the second call, the model "m" has been loaded.
  const auto during_load = [&](const LoadReport&) {
    ++loads;
    ExpectHealth(*starting, /*live=*/true, /*ready=*/false);
    const int port = starting->http_port();
    EXPECT_THAT(AskHttp(port, "GET", "/v2/models/m/ready"), StartsWith("400"));
    EXPECT_THAT(AskHttp(port, "POST", "/v2/models/m/infer", Body(Input("[1]"))), StartsWith("503"));
    EXPECT_THAT(AskHttp(port, "POST", "/v2/repository/models/m/unload"), StartsWith("503"));
    EXPECT_THAT(AskHttp(port, "POST", "/v2/repository/index"), HasSubstr("LOADING"));
  };
  Start({.observer = {.loaded = during_load},
         .on_listening = [&](const Server& server) { starting = &server; }});
  EXPECT_EQ(loads, 2);
  ExpectHealth(*server_, /*live=*/true, /*ready=*/true);
  EXPECT_THAT(grpc_->Call(kHealthCheck, "\x0a\x01m"), StatusIs(kNotFound));
}

TEST_F(HealthTest, IsNotReadyWithEveryModelUnloaded) {
  Start();
  EXPECT_EQ(Http("POST", "/v2/repository/models/m/unload"), "200 ");
  ExpectHealth(*server_, /*live=*/true, /*ready=*/false);
  EXPECT_EQ(Http("POST", "/v2/repository/models/m/load"), "200 ");
  ExpectHealth(*server_, /*live=*/true, /*ready=*/true);
}

TEST_F(HealthTest, IsNotReadyWithAFileOverwrittenInPlace) {
  Start();
  std::filesystem::rename(WriteLookupModel(folder_, ".staged", 1), path_);
  ExpectHealth(*server_, /*live=*/true, /*ready=*/true);
  EXPECT_EQ(Http("POST", "/v2/repository/models/m/load"), "200 ");

  std::ofstream(path_, std::ios::binary)
      << std::ifstream(WriteLookupModel(folder_, ".staged", 1, 8), std::ios::binary).rdbuf();
  ExpectHealth(*server_, /*live=*/true, /*ready=*/false);
  EXPECT_EQ(Http("GET", "/v2/models/m/ready"), R"(400 {"name":"m","ready":false})");
  EXPECT_THAT(Http("POST", "/v2/repository/index"),
              AllOf(HasSubstr("UNAVAILABLE"), HasSubstr("modified while in use")));
  EXPECT_EQ(Http("POST", "/v2/repository/models/m/load"), "200 ");
  ExpectHealth(*server_, /*live=*/true, /*ready=*/true);
  EXPECT_THAT(Ask("[7]"), HasSubstr("[1,7]"));
}

TEST_F(HealthTest, OnlyADeviceThatStaysBrokenEndsLiveness) {
  const auto control = std::make_shared<SimControl>();
  std::vector<std::string> log;
  Start({.observer = {.log = [&](std::string_view line) { log.emplace_back(line); }}},
        {.runtime = {.device = "sim", .backends = {SimBackend({.control = control})}}});
  server_->repository().Find("m").value()->service->WaitUntilWarm();
  EXPECT_THAT(Ask(), StartsWith("200"));
  control->FailAfter(SimCall::kCopy, /*successes=*/0, /*failures=*/1);
  EXPECT_THAT(Ask(), StartsWith("500"));
  ExpectHealth(*server_, /*live=*/true, /*ready=*/true);

  control->FailAfter(SimCall::kCopy, /*successes=*/0, /*failures=*/1000);
  EXPECT_THAT(Ask(), StartsWith("500"));
  ExpectHealth(*server_, /*live=*/false, /*ready=*/false);
  EXPECT_THAT(Http("GET", "/v2/models/m/ready"), StartsWith("400"));
  server_.reset();
  EXPECT_THAT(log, ElementsAre(HasSubstr("must be restarted: sim:0 has failed")));
}

TEST_F(HealthTest, LoadsAndUnloadsNeedTheAdminToken) {
  Start({.token = Token("client"), .admin_token = Token("admin")});
  ExpectHealth(*server_, /*live=*/true, /*ready=*/true);
  for (const std::string shown : {"client", "wrong", "admin"}) {
    SCOPED_TRACE(shown);
    const std::string header = "Authorization: Bearer " + shown + "\r\n";
    EXPECT_THAT(Http("GET", "/v2", "", header), StartsWith(shown == "wrong" ? "401" : "200"));
    for (const char* const path :
         {"/v2/repository/models/m/unload", "/v2/repository/models/m/load"})
      EXPECT_THAT(Http("POST", path, "", header), StartsWith(shown == "admin" ? "200" : "401"));
    for (const char* const method : {"RepositoryModelUnload", "RepositoryModelLoad"}) {
      EXPECT_THAT(
          grpc_->Begin(method, "\x12\x01m", {.authorization = "Bearer " + shown}).answer.get(),
          StatusIs(shown == "admin" ? kOk : kUnauthenticated));
    }
  }
  EXPECT_THAT(Server::Start(ModelFiles::InFolder(folder_.path()), *host_,
                            {.token = Token("same"), .admin_token = Token("same")}),
              StatusIs(kInvalidArgument, HasSubstr("must differ")));
}

TEST_F(HealthTest, OffLoopbackLoadsAndUnloadsAreRefusedWithoutAnAdminToken) {
  host_ = NewTestHost();
  Repository repository(ModelFiles::InFolder(folder_.path()), *host_, {});
  Metrics metrics;
  ServerState state = {repository, metrics, Token("client"), 1 << 20};
  state.is_loopback = false;
  LARDER_EXPECT_OK(state.CheckAccess(Access::kClient, "Bearer client"));
  EXPECT_THAT(state.CheckAccess(Access::kControl, "Bearer client"),
              StatusIs(kPermissionDenied, HasSubstr("--admin_token_file")));
  state.token = {};
  {
    CallResources resources(1 << 20, host_->work_memory(), /*max_body_bytes=*/1000);
    EXPECT_THAT(
        NewGrpcApi(state, resources)->Screen(absl::StrCat(kGrpcService, "RepositoryModelLoad"), ""),
        StatusIs(kPermissionDenied));
  }
  state.admin_token = Token("admin");
  LARDER_EXPECT_OK(state.CheckAccess(Access::kClient, ""));
  LARDER_EXPECT_OK(state.CheckAccess(Access::kControl, "Bearer admin"));
  EXPECT_THAT(state.CheckAccess(Access::kControl, ""), StatusIs(kUnauthenticated));
}

}  // namespace
}  // namespace larder::serve
