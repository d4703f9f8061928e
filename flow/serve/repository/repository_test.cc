#include "flow/serve/repository/repository.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/model/service/model_paths.h"
#include "flow/serve/infer_call.h"
#include "flow/serve/testing/models.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::serve {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum absl::StatusCode;

class RepositoryTest : public ::testing::Test {
 protected:
  // The version that answers. Its rows must be that version's.
  absl::StatusOr<std::string> Ask(std::string_view name, std::string_view version = "",
                                  bool cancel = false) {
    const auto ready = std::make_shared<std::promise<void>>();
    const std::future<void> is_ready = ready->get_future();
    InferCall call(server_state_, "test");
    call.Start(name, version, InferRequest{.inputs = LookupInputs(1)}, sched::kNoDeadline,
               [ready] { ready->set_value(); });
    if (cancel) call.Cancel();
    is_ready.wait();
    std::string answered;
    LARDER_RETURN_IF_ERROR(call.Finish([&](const InferResponse& response) {
      answered = response.model_version;
      EXPECT_EQ(absl::StrCat(response.outputs.at(0).tensor.values<float>()[0]), answered);
      return absl::OkStatus();
    }));
    return answered;
  }

  std::string Index(bool only_ready = false) {
    std::string text;
    const std::vector<IndexEntry> index = repository_.Index(only_ready).value();
    for (const IndexEntry& entry : index) {
      absl::StrAppend(&text, entry.name, "/", entry.version, " ", entry.state, "; ");
    }
    return text;
  }

  const TempFolder folder_;
  const std::unique_ptr<ServiceHost> host_ = NewTestHost();
  std::vector<std::string> log_;
  Repository repository_{ModelFiles::InFolder(folder_.path()),
                         *host_,
                         {[this](std::string_view line) { log_.emplace_back(line); }}};
  Metrics metrics_;
  const ServerState server_state_{repository_, metrics_, {}, 1 << 20};
};

TEST_F(RepositoryTest, ServesTheHighestVersionUnlessOneIsPinned) {
  for (const int version : {2, 10}) WriteLookupModel(folder_, "m", version);
  for (const char* const other : {"m/011/x", "m/12.tmp/x", "m/13", "notes/x", ".hidden/1/x"}) {
    folder_.Write(other, "");
  }
  LARDER_ASSERT_OK(repository_.LoadAll());
  EXPECT_THAT(log_, ElementsAre(HasSubstr("'notes': its folder has no version")));
  EXPECT_FALSE(repository_.IsReady());
  EXPECT_EQ(Index(), "m/2 UNAVAILABLE; m/10 READY; ");
  EXPECT_EQ(Ask("m").value(), "10");
  EXPECT_THAT(Ask("m", "2"), StatusIs(kNotFound, HasSubstr("version 10 is in service")));

  LARDER_ASSERT_OK(repository_.Load("m", "2"));
  EXPECT_EQ(Ask("m").value(), "2");
  EXPECT_EQ(Ask("m", "2").value(), "2");
  EXPECT_EQ(Index(/*only_ready=*/true), "m/2 READY; ");
  EXPECT_THAT(repository_.Load("m", "3"), StatusIs(kNotFound));

  LARDER_ASSERT_OK(repository_.Unload("m"));
  LARDER_ASSERT_OK(repository_.Unload("m"));
  EXPECT_THAT(Ask("m"), StatusIs(kNotFound));
  LARDER_ASSERT_OK(repository_.Load("m", "10"));
  EXPECT_EQ(Ask("m").value(), "10");
}

TEST(ModelFilesTest, KnowsAFilesVersion) {
  EXPECT_EQ(VersionOfModelFile("models/m/12/model.onnx"), "12");
  EXPECT_EQ(VersionOfModelFile("/m/7/./pipeline.txtpb"), "7");
  for (const char* const path :
       {"m/12/other.onnx", "m/012/model.onnx", "12/m/model.onnx", "/model.onnx"})
    EXPECT_EQ(VersionOfModelFile(path), "1") << path;
}

TEST_F(RepositoryTest, ABrokenVersionOrWarmUpLeavesTheOldInService) {
  WriteLookupModel(folder_, "m", 1);
  LARDER_ASSERT_OK(repository_.LoadAll());
  folder_.Write("m/2/model.onnx", "not a model");
  EXPECT_THAT(repository_.Load("m"), StatusIs(kInvalidArgument, HasSubstr("2/model.onnx")));
  WriteLookupModel(folder_, "m", 3);
  folder_.Write("m/3/warmup.csv", "ids\n0\n99\n");
  EXPECT_THAT(repository_.Load("m"), StatusIs(kInvalidArgument, HasSubstr("warmup.csv")));
  EXPECT_THAT(repository_.Index(false).value().at(2).reason, HasSubstr("99"));
  EXPECT_EQ(Ask("m").value(), "1");
  EXPECT_TRUE(repository_.IsReady());

  folder_.Write("m/3/warmup.csv", "ids\n0\n1\n2\n");
  LARDER_ASSERT_OK(repository_.Load("m"));
  EXPECT_GE(repository_.Find("m").value()->service->Tables().at(0).lookups, 3);
  EXPECT_EQ(Ask("m").value(), "3");
}

TEST_F(RepositoryTest, StartsWithWhatWorksAndSaysWhatDoesNot) {
  folder_.Write("bad/1/model.onnx", "not a model");
  EXPECT_THAT(repository_.LoadAll(), StatusIs(kInvalidArgument, HasSubstr("'bad' version 1")));
  WriteLookupModel(folder_, "m", 1);
  folder_.Write("m/2/half-copied", "");
  LARDER_ASSERT_OK(repository_.LoadAll());
  EXPECT_THAT(log_, ElementsAre(HasSubstr("'bad' version 1"), HasSubstr("'m' version 2")));
  EXPECT_EQ(Ask("m").value(), "1");
  EXPECT_FALSE(repository_.IsReady());
  LARDER_ASSERT_OK(repository_.Unload("bad"));
  EXPECT_TRUE(repository_.IsReady());
}

TEST_F(RepositoryTest, NamesStayInsideButTheOwnersLinksAreFollowed) {
  WriteLookupModel(folder_, "outside", 1);
  WriteLookupModel(folder_, "inside/m", 1);
  Repository inside(ModelFiles::InFolder(folder_.PathOf("inside")), *host_, {});
  for (const std::string& name : {std::string("../outside"), std::string("m/../../outside"),
                                  folder_.PathOf("outside"), std::string(".."), std::string("."),
                                  std::string(), std::string("m\0x", 3), std::string(5000, 'm')}) {
    EXPECT_THAT(inside.Load(name), StatusIs(kNotFound)) << name;
    EXPECT_THAT(inside.Unload(name), StatusIs(kNotFound)) << name;
  }
  EXPECT_THAT(inside.Load("m", "../../outside/1"), StatusIs(kNotFound));
  ASSERT_EQ(symlink("../outside", folder_.PathOf("inside/linked").c_str()), 0);
  LARDER_EXPECT_OK(inside.Load("linked"));
}

TEST_F(RepositoryTest, AnOldVersionLastsAsLongAsItsRequests) {
  for (const int version : {1, 2}) WriteLookupModel(folder_, "m", version);
  LARDER_ASSERT_OK(repository_.Load("m", "1"));
  ModelHandle old = repository_.Find("m").value();
  std::future<absl::Status> load = std::async([&] { return repository_.Load("m", "2"); });
  while (Ask("m").value() != "2") std::this_thread::yield();
  LARDER_EXPECT_OK(old->service->pipeline().Call({.inputs = {LookupInputs(0)[0].tensor}}));
  EXPECT_EQ(load.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  old.reset();
  LARDER_EXPECT_OK(load.get());
}

TEST_F(RepositoryTest, LoadsThatWaitAreLimitedAndDroppedIfAbandoned) {
  for (const int version : {1, 2}) WriteLookupModel(folder_, "m", version);
  std::atomic<int> refused = 0;
  std::vector<std::future<absl::Status>> stale;
  // Runs inside the first load, and holds its turn until all the others are waiting or refused.
  std::function<void()> crowd;
  Repository busy(ModelFiles::InFolder(folder_.path()), *host_, {.loaded = [&](const LoadReport&) {
                    if (stale.empty()) crowd();
                  }});
  crowd = [&] {
    while (stale.size() <= Repository::kMaxWaiting) {
      stale.push_back(std::async(std::launch::async, [&] {
        absl::Status status = busy.Load("m", "1", [] { return true; });
        refused += absl::IsResourceExhausted(status);
        return status;
      }));
    }
    while (refused == 0) std::this_thread::yield();
  };
  LARDER_EXPECT_OK(busy.Load("m"));
  int cancelled = 0;
  for (std::future<absl::Status>& load : stale) cancelled += absl::IsCancelled(load.get());
  EXPECT_EQ(cancelled, Repository::kMaxWaiting);
  EXPECT_EQ(busy.Find("m").value()->metadata.version, "2");
}

TEST_F(RepositoryTest, NoRequestFailsWhileVersionsTakeOver) {
  for (const int version : {1, 2}) WriteLookupModel(folder_, "m", version);
  folder_.Write("m/3/model.onnx", "not a model");
  LARDER_ASSERT_OK(repository_.Load("m", "1"));
  std::atomic<int> answers = 0;
  std::vector<std::jthread> callers;
  for (const bool cancel : {false, false, false, true}) {
    callers.emplace_back([&, cancel](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++answers) {
        const absl::Status status = Ask("m", "", cancel).status();
        EXPECT_TRUE(status.ok() || (cancel && absl::IsCancelled(status))) << status;
        if (cancel) metrics_.Render(repository_.InService());
      }
    });
  }
  for (int round = 0; round < 30; ++round) {
    const int goal = answers + 10;
    EXPECT_EQ(repository_.Load("m", absl::StrCat(round % 3 + 1)).ok(), round % 3 != 2);
    while (answers < goal) std::this_thread::yield();
  }
}

}  // namespace
}  // namespace larder::serve
