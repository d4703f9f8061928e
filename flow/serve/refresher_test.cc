#include "flow/serve/refresher.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"
#include "flow/serve/infer_call.h"
#include "flow/serve/testing/models.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/import.h"
#include "ps/store/update.h"
#include "ps/store/valkey/backend.h"
#include "ps/testing/records.h"
#include "ps/testing/valkey_server.h"

namespace larder::serve {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

void Await(const std::function<bool()>& condition) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    ASSERT_LT(std::chrono::steady_clock::now(), give_up);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// Has a dense table "t", one float wide, whose row 0 is the number of its generation.
class CountingStore {
 public:
  CountingStore() { Import(/*rows=*/2); }

  ps::ValkeyServer& server() { return server_; }

  void Import(int64_t rows) {
    const ps::TableSchema schema = {.name = "t", .rows = rows, .width = 1};
    ps::Records records = ps::RandomRecords(schema, /*seed=*/1);
    records[0] = NextRow();
    LARDER_ASSERT_OK(ps::Import(store_, {}, {ps::RecordsInMemory(schema, records)}));
  }

  void Update() {
    std::string row = NextRow();
    const auto upserts = [&](ps::RowStore::Visit visit) {
      return visit({{.id = 0, .data = reinterpret_cast<std::byte*>(row.data())}});
    };
    LARDER_ASSERT_OK(ps::Update(store_, {.tables = {{.table = "t", .upserts = upserts}}}));
  }

  void Drop(int64_t number) { LARDER_ASSERT_OK(store_.Drop("default", number)); }

  // A config's entry.
  std::string Feeds(std::string_view table) const {
    return absl::StrCat("table { name: '", table, "' alias: 't' store: '", server_.uri(), "' }");
  }

 private:
  std::string NextRow() {
    ++generation_;
    return {reinterpret_cast<const char*>(&generation_), sizeof(generation_)};
  }

  ps::ValkeyServer server_;
  const ps::Store store_ = ps::Store::Open(server_.uri(), {ps::ValkeyBackend()}).value();
  float generation_ = 0;
};

class RefresherTest : public ::testing::Test {
 protected:
  // The model gives the rows of its tables "a" and "b".
  void WriteModelAt(const std::string& folder, const CountingStore& a, const CountingStore& b) {
    const Tensor stand_in = Tensor::Of<float>({2, 1}, {-1, -2});
    folder_.Write(folder + "/model.onnx",
                  SerializeModel(R"(two (int64[N] ids) => (float[N, 1] x, float[N, 1] y) {
                                      x = Gather(a, ids)
                                      y = Gather(b, ids)
                                    })",
                                 {{"a", stand_in}, {"b", stand_in}}));
    folder_.Write(folder + "/larder.txtpb", a.Feeds("a") + b.Feeds("b"));
  }

  void Start(CacheSize cache = {}) {
    host_ = NewTestHost({.runtime = {.device_cache = cache,
                                     .store_backends = {ps::ValkeyBackend()},
                                     .store_options = {.timeout = std::chrono::minutes(2)}},
                         .load = {.follow_updates = true},
                         .replicas = 2});
    repository_.emplace(ModelFiles::InFolder(folder_.path()), *host_, Repository::Observer());
    LARDER_ASSERT_OK(repository_->LoadAll());
    refresher_.emplace(*repository_, metrics_, std::chrono::milliseconds(2),
                       [this](std::string_view line) {
                         const std::scoped_lock lock(mutex_);
                         log_.emplace_back(line);
                       });
  }

  absl::StatusOr<InferResponse> Ask(std::string_view name, int64_t id = 0) {
    const ServerState server_state = {*repository_, metrics_, {}, 1 << 20};
    const auto ready = std::make_shared<std::promise<void>>();
    const std::future<void> is_ready = ready->get_future();
    InferCall call(server_state, "test");
    call.Start(name, "", InferRequest{.inputs = LookupInputs(id)}, sched::kNoDeadline,
               [ready] { ready->set_value(); });
    is_ready.wait();
    InferResponse kept;
    LARDER_RETURN_IF_ERROR(call.Finish([&](const InferResponse& response) {
      kept = response;
      return absl::OkStatus();
    }));
    return kept;
  }

  static int64_t Output(const InferResponse& response, int position) {
    return static_cast<int64_t>(response.outputs.at(position).tensor.values<float>()[0]);
  }

  void AwaitGeneration(std::string_view name, int64_t number) {
    Await([&] { return Output(Ask(name).value(), 0) == number; });
  }

  std::string Scrape() { return metrics_.Render(repository_->InService()); }

  std::vector<std::string> Log() {
    const std::scoped_lock lock(mutex_);
    return log_;
  }

  const TempFolder folder_;
  CountingStore first_;
  CountingStore second_;
  std::mutex mutex_;
  std::vector<std::string> log_;
  Metrics metrics_;
  std::unique_ptr<ServiceHost> host_;
  std::optional<Repository> repository_;
  std::optional<Refresher> refresher_;
};

TEST_F(RefresherTest, EachResponseNamesWhatEachStageAndTableRead) {
  WriteModelAt("p/1/left", first_, first_);
  WriteModelAt("p/1/right", first_, second_);
  folder_.Write("p/1/pipeline.txtpb", R"(
      request { queue: "l" } request { queue: "r" }
      stage { name: "left" model: "left/model.onnx" input { queue: "l" } output { queue: "lx" tensors: "x" } }
      stage { name: "right" model: "right/model.onnx" input { queue: "r" } output { queue: "rx" } }
      response { queue: "lx" tensors: "w" } response { queue: "rx" })");
  Start();
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        LARDER_ASSERT_OK_AND_ASSIGN(const InferResponse response, Ask("p"));
        ASSERT_EQ(response.parameters, (Parameters{{"left/generation", Output(response, 0)},
                                                   {"right/a/generation", Output(response, 1)},
                                                   {"right/b/generation", Output(response, 2)}}));
      }
    });
  }
  for (int generation = 2; generation <= 20; ++generation) {
    if (generation % 2 == 0) second_.Update();
    first_.Update();
    AwaitGeneration("p", generation);
  }
  Await([&] {
    return absl::StrContains(Scrape(), R"(larder_generation{model="p",table="right/a"} 20)");
  });
  Await([&] {
    return absl::StrContains(Scrape(), R"(larder_generation{model="p",table="right/b"} 11)");
  });
  std::vector<int64_t> read;
  LARDER_ASSERT_OK(repository_->Find("p").value()->service->Run({LookupInputs(0)[0].tensor},
                                                                {.generations = &read}));
  EXPECT_THAT(read, ElementsAre(20, 20, 11));
}

TEST_F(RefresherTest, ASilentStoreHoldsUpOnlyItsOwnModels) {
  WriteModelAt("m/1", first_, first_);
  WriteModelAt("n/1", second_, second_);
  Start();
  first_.server().Freeze();
  for (int generation = 2; generation <= 4; ++generation) {
    second_.Update();
    AwaitGeneration("n", generation);
  }
  EXPECT_THAT(Scrape(), HasSubstr("larder_generation{model=\"m\"} 1\n"));
  EXPECT_FALSE(refresher_->Stop(std::chrono::steady_clock::now()));
  first_.server().Thaw();
}

TEST_F(RefresherTest, ATableThatGrowsIsLoadedAgain) {
  WriteModelAt("m/1", first_, first_);
  Start();
  EXPECT_THAT(Ask("m", 2), StatusIs(absl::StatusCode::kInvalidArgument));
  first_.Import(/*rows=*/3);
  AwaitGeneration("m", 2);
  EXPECT_THAT(Ask("m", 2).value().parameters,
              ElementsAre(Pair("generation", Parameter(int64_t{2}))));
  first_.Update();
  AwaitGeneration("m", 3);
  EXPECT_THAT(Scrape(), HasSubstr("larder_refresh_failures_total{model=\"m\"} 0\n"));
}

TEST_F(RefresherTest, EachVersionInServiceFollowsItsOwnStore) {
  WriteModelAt("m/1", first_, first_);
  WriteModelAt("m/2", second_, second_);
  folder_.Write("m/config.pbtxt", "version_policy { all {} }");
  Start();
  // A reload must not deploy this.
  folder_.Write("m/config.pbtxt", "backend: 'python'");
  first_.Import(/*rows=*/3);
  Await(
      [&] { return absl::StrContains(Scrape(), R"(larder_generation{model="m",version="1"} 2)"); });
  EXPECT_EQ(Output(Ask("m").value(), 0), 1);
  second_.Update();
  AwaitGeneration("m", 2);
}

TEST_F(RefresherTest, AModelThatIsLoadedAgainKeepsItsHotIds) {
  constexpr int64_t kRows = 20'000;
  first_.Import(kRows);
  WriteModelAt("m/1", first_, first_);
  Start(CacheSize::Percent(50));
  const auto missed = [&] {
    return ShareMissed(*repository_->Find("m").value()->service, 100, kRows);
  };
  EXPECT_GT(missed(), 1.9);  // In each of two tables.
  first_.Import(kRows + 1);
  Await([&] { return !Log().empty(); });
  EXPECT_THAT(Log(), ElementsAre("model 'm' version 1 generation 3 is in service"));
  EXPECT_LT(missed(), 0.1);
}

TEST_F(RefresherTest, AModelIsNotReadyWhileItHasNoGeneration) {
  WriteModelAt("m/1", first_, first_);
  Start();
  const auto is_ready = [&] { return !repository_->Index(/*only_ready=*/true).value().empty(); };
  EXPECT_TRUE(is_ready());
  first_.Drop(1);
  Await([&] { return !is_ready(); });
  EXPECT_FALSE(repository_->IsReady());
  first_.Import(/*rows=*/2);
  Await(is_ready);
  EXPECT_EQ(Output(Ask("m").value(), 0), 2);
}

TEST_F(RefresherTest, AGenerationThatCannotBeUsedEndsReadinessOnlyOnceTheOldIsDropped) {
  WriteModelAt("m/1", first_, first_);
  Start();
  // The new generation needs a reload, which the changed config prevents.
  folder_.Write("m/1/larder.txtpb", first_.Feeds("a"));
  first_.Import(/*rows=*/3);
  Await([&] { return !Log().empty(); });
  EXPECT_TRUE(repository_->IsReady());
  EXPECT_EQ(Output(Ask("m").value(), 0), 1);
  first_.Drop(1);
  Await([&] { return !repository_->IsReady(); });
  EXPECT_THAT(Ask("m"), StatusIs(absl::StatusCode::kUnavailable, HasSubstr("dropped")));
}

TEST_F(RefresherTest, AFailureIsCountedEachTimeAndReportedOnce) {
  WriteModelAt("m/1", first_, first_);
  Start();
  // One command only: a poll that is under way would otherwise fail at another, with other words.
  first_.server().Ask({"ACL", "SETUSER", "default", "-hkeys"});
  const auto failures = [&] {
    const std::string metrics = Scrape();
    constexpr std::string_view kSeries = "larder_refresh_failures_total{model=\"m\"} ";
    return std::stoi(metrics.substr(metrics.find(kSeries) + kSeries.size()));
  };
  Await([&] { return failures() >= 10; });
  EXPECT_THAT(Log(), ElementsAre(HasSubstr("model 'm' cannot follow its store")));
  first_.server().Ask({"ACL", "SETUSER", "default", "+@all"});
  first_.Update();
  AwaitGeneration("m", 2);
  Await([&] { return Log().size() >= 3; });
  EXPECT_THAT(Log(), Contains("model 'm' version 1 generation 2 is in service"));
  EXPECT_THAT(Log(), Contains("model 'm' follows its store again"));
}

}  // namespace
}  // namespace larder::serve
