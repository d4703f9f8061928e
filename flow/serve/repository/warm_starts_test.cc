#include "flow/serve/repository/warm_starts.h"

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/path.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"
#include "flow/serve/metrics.h"
#include "flow/serve/repository/hot_id_files.h"
#include "flow/serve/repository/repository.h"
#include "flow/serve/testing/models.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::serve {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kTableRows = 50'000;
constexpr int64_t kHotIds = 500;
// Limits on the share of ids that are missed. A cache need not have a place for every id.
constexpr double kWarm = 0.05;
constexpr double kCold = 0.95;

void MakeOlder(const std::string& path, std::chrono::hours age) {
  std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now() - age);
}

class WarmStartsTest : public ::testing::Test {
 protected:
  // Nothing survives but the files.
  void Restart(CacheSize cache = CacheSize::Bytes(256 << 10)) {
    repository_.reset();
    log_.clear();
    host_ = NewTestHost({.runtime = {.device_cache = cache}});
    repository_.emplace(
        ModelFiles::InFolder(models_.path()), *host_,
        Repository::Observer{.log = [this](std::string_view line) { log_.emplace_back(line); }}, "",
        hot_ids_dir_);
    LARDER_ASSERT_OK(repository_->LoadAll());
  }

  double Missed(const std::string& name = "m", int64_t count = kHotIds) const {
    return ShareMissed(*repository_->Find(name).value()->service, count, kTableRows);
  }

  void ServeAndSave() {
    Restart();
    EXPECT_GE(Missed(), kCold);
    repository_->SaveHotIds();
  }

  const TempFolder models_;
  const std::string model_path_ = WriteLookupModel(models_, "m", 1, kTableRows);
  const TempFolder state_;
  std::string hot_ids_dir_ = state_.PathOf("hot");
  const std::string file_ = hot_ids_dir_ + "/m.hot_ids";
  std::vector<std::string> log_;
  std::unique_ptr<ServiceHost> host_;
  std::optional<Repository> repository_;
};

TEST_F(WarmStartsTest, ARestartIsWarmAndSaysSo) {
  ServeAndSave();
  EXPECT_THAT(log_, IsEmpty());
  struct stat info{};
  ASSERT_EQ(stat(hot_ids_dir_.c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0700);
  const int64_t saved = HotIds::Load(file_).value().size();

  Restart();
  EXPECT_LE(Missed(), kWarm);
  EXPECT_THAT(log_,
              ElementsAre(absl::StrCat("model 'm' is warming its cache with ", saved, " hot ids")));
  EXPECT_THAT(Metrics().Render(repository_->InService()),
              HasSubstr(absl::StrCat("larder_warm_start_ids{model=\"m\"} ", saved, "\n")));
}

TEST_F(WarmStartsTest, EachOfSeveralModelsStartsWarm) {
  WriteLookupModel(models_, "n", 1, kTableRows);
  ServeAndSave();
  EXPECT_FALSE(Exists(hot_ids_dir_ + "/n.hot_ids")) << "n has had no request";
  EXPECT_GE(Missed("n"), kCold);
  repository_->SaveHotIds();
  Restart();
  EXPECT_LE(Missed("m"), kWarm);
  EXPECT_LE(Missed("n"), kWarm);
}

TEST_F(WarmStartsTest, NewVersionsOfAnySizeInheritTheIdsWithoutAFolder) {
  hot_ids_dir_ = "";
  ServeAndSave();
  WriteLookupModel(models_, "m", 2, 2 * kTableRows);
  LARDER_ASSERT_OK(repository_->Load("m"));
  EXPECT_LE(Missed(), kWarm);

  WriteLookupModel(models_, "m", 3, kTableRows * 4 / 5);
  LARDER_ASSERT_OK(repository_->Load("m"));
  const ModelHandle shrunk = repository_->Find("m").value();
  EXPECT_NEAR(shrunk->warm_start_ids.load(), kHotIds * 0.8, kHotIds * kWarm);
  shrunk->service->WaitUntilWarm();
  const Tensor rows = shrunk->service->Run({Tensor::Of<int64_t>({1}, {7919})}).value()[0];
  EXPECT_THAT(rows.values<float>(), ElementsAre(3, 7919));
  EXPECT_THAT(state_.List(), IsEmpty());
}

TEST_F(WarmStartsTest, AnUnloadedModelComesBackWarm) {
  Restart();
  EXPECT_GE(Missed(), kCold);
  LARDER_ASSERT_OK(repository_->Unload("m"));
  LARDER_ASSERT_OK(repository_->Load("m"));
  EXPECT_LE(Missed(), kWarm);
}

TEST_F(WarmStartsTest, EachStageOfAPipelineHasItsOwnIds) {
  models_.Write("m/1/double.onnx", SerializeModel("double (int64[N] ids) => (int64[N] twice) {"
                                                  "  twice = Add(ids, ids) }"));
  WriteLookupModel(models_, "m/1/large", 1, 2 * kTableRows);
  models_.Write("m/1/pipeline.txtpb", R"(
      request { queue: "a" tensors: "ids" } request { queue: "b" tensors: "ids" }
      stage { name: "plain" model: "model.onnx" input { queue: "a" } output { queue: "x" } }
      stage { name: "double" model: "double.onnx" input { queue: "b" } output { queue: "c" } }
      stage { name: "even" model: "large/1/model.onnx" input { queue: "c" } output { queue: "y" } }
      response { queue: "x" tensors: ["a", "b"] } response { queue: "y" tensors: ["c", "d"] })");
  ServeAndSave();
  EXPECT_THAT(HotIds::Load(file_).value().tables(), ElementsAre("even/table", "plain/table"));
  Restart();
  EXPECT_LE(Missed(), 2 * kWarm);
}

TEST_F(WarmStartsTest, AColdProcessDoesNotSpoilAGoodList) {
  Restart();
  // Another replica saves a good list after this process has started.
  const std::unique_ptr<ServiceHost> other =
      NewTestHost({.runtime = {.device_cache = CacheSize::Percent(50)}});
  const std::unique_ptr<Service> replica = other->Load(model_path_).value();
  EXPECT_GE(ShareMissed(*replica, kHotIds, kTableRows), kCold);
  LARDER_ASSERT_OK(HotIdFiles(hot_ids_dir_).Save("m", replica->CollectHotIds()));

  EXPECT_GE(Missed("m", /*count=*/5), kCold);
  repository_->SaveHotIds();
  Restart();
  EXPECT_LE(Missed(), kWarm);
}

TEST_F(WarmStartsTest, IdleAndResidentModelsLeaveTheFileAlone) {
  ServeAndSave();
  const File saved = File::Open(file_).value();
  repository_->SaveHotIds();
  Restart();
  repository_->SaveHotIds();
  Restart(CacheSize::Percent(100));
  EXPECT_EQ(Missed(), 0);
  repository_->SaveHotIds();
  EXPECT_THAT(log_, IsEmpty());
  EXPECT_TRUE(saved.IsCurrent());
}

TEST_F(WarmStartsTest, ADamagedForeignOrStaleFileIsAColdStart) {
  state_.Write("hot/m.hot_ids", "LarderHotIds\x01 and so on");
  ServeAndSave();
  EXPECT_THAT(log_, ElementsAre(AllOf(HasSubstr(file_), HasSubstr("damaged"))));

  HotIds foreign;
  foreign.Add("other_", HotIds::Load(file_).value());
  LARDER_ASSERT_OK(foreign.Save(file_));
  ServeAndSave();
  EXPECT_THAT(log_, IsEmpty());

  MakeOlder(file_, HotIdFiles::kMaxAge + std::chrono::hours(1));
  EXPECT_THAT(HotIdFiles(hot_ids_dir_).Load("m"), StatusIs(absl::StatusCode::kNotFound));
  ServeAndSave();
  Restart();
  EXPECT_LE(Missed(), kWarm);
}

TEST_F(WarmStartsTest, AFailedSaveWarnsOnceAndIsTriedAgain) {
  state_.Write("hot", "a file in the folder's place");
  ServeAndSave();
  repository_->SaveHotIds();
  EXPECT_THAT(log_, ElementsAre(HasSubstr("hot ids of model 'm' are not saved")));
  std::filesystem::remove(hot_ids_dir_);
  repository_->SaveHotIds();
  EXPECT_TRUE(Exists(file_));
}

TEST(HotIdFiles, PrunesOnlyItsOwnFilesByAgeAndThenBySize) {
  const TempFolder folder;
  for (const char* const name : {"stale.hot_ids", "dead.hot_ids.partial-1f", "notes.txt"})
    MakeOlder(folder.Write(name, ""), HotIdFiles::kMaxAge + std::chrono::hours(1));
  for (const int hours : {1, 2, 3}) {
    const std::string path = folder.Write(absl::StrCat(hours, ".hot_ids"), "");
    std::filesystem::resize_file(path, HotIdFiles::kMaxFolderBytes * 2 / 5);  // A hole.
    MakeOlder(path, std::chrono::hours(hours));
  }
  LARDER_ASSERT_OK(HotIdFiles(folder.path()).Save("new", {}));
  EXPECT_THAT(folder.List(), ElementsAre("1.hot_ids", "2.hot_ids", "new.hot_ids", "notes.txt"));
}

TEST_F(WarmStartsTest, OfSeveralVersionsTheBusiestGivesTheHotIds) {
  models_.Write("m/config.pbtxt", "version_policy { all {} }");
  WriteLookupModel(models_, "m", 2, kTableRows);
  Restart();
  EXPECT_GE(ShareMissed(*repository_->Find("m", "1").value()->service, kHotIds, kTableRows), kCold);
  repository_->SaveHotIds();
  Restart();
  EXPECT_LE(Missed(), kWarm);
}

}  // namespace
}  // namespace larder::serve
