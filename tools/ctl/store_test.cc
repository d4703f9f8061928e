// larder-ctl store, and larder-run on what it imported.

#include "ps/store/store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/log/check.h"
#include "base/testing/status_matchers.h"
#include "flow/io/row_files/sample_files.h"
#include "flow/synthetic/dlrm.h"
#include "gmock/gmock.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/testing/records.h"
#include "tools/ctl/store_fixture.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int64_t kRowBytes = 64 * sizeof(float);

std::string BytesOf(const Tensor& tensor) { return std::string(tensor.bytes()); }

INSTANTIATE_TEST_SUITE_P(All, EachStore, ::testing::Values("rocksdb", "valkey"),
                         [](const auto& info) { return info.param; });

TEST_P(EachStore, GivesRetrainingsAndOtherModelsTheirOwnAnswers) {
  DlrmSpec retrained = spec_;
  retrained.seed = 2;
  DlrmSpec other = spec_;
  other.width = 16;
  LARDER_ASSERT_OK(WriteDlrm(retrained, folder_.PathOf("second.onnx")));
  LARDER_ASSERT_OK(WriteDlrm(other, folder_.PathOf("other.onnx")));
  EXPECT_THAT(Ctl({"import", "first.onnx"}),
              HasSubstr("Published generation default/1 (2 tables, 4000 rows"));
  ExpectRefused("second.onnx", "--threads=1", {"second.onnx", "no generation", "import"});
  EXPECT_THAT(Ctl({"import", "second.onnx"}), HasSubstr("default/2"));
  EXPECT_THAT(Ctl({"import", "other.onnx"}), HasSubstr("default/3"));
  for (const char* model : {"first.onnx", "second.onnx", "other.onnx"}) {
    const std::string own = Scores(model);
    EXPECT_EQ(Scores(model, {store_}), own) << model;
    EXPECT_EQ(Scores(model, {store_, "--device_cache=5%"}), own) << model;
  }
  // By name, any generation of the right shape will do.
  EXPECT_NE(Scores("first.onnx", {store_, "--generation=2"}), Scores("first.onnx"));
  ExpectRefused("first.onnx", "--generation=3", {"default/3", "2000 x 16", "2000 x 64"});
  ExpectRefused("first.onnx", "--generation=4", {"no generation default/4"});
  ExpectRefused("first.onnx", "--store_namespace=prod", {"default/1 is in another namespace"});

  EXPECT_THAT(Ctl({"list"}),
              ContainsRegex("default +2 +published +import +- +- +0 +2 +4000 +1000.* second.onnx"));
  EXPECT_THAT(Ctl({"drop"}), AllOf(HasSubstr("failed"), HasSubstr("--generation")));
  EXPECT_EQ(Ctl({"drop", "--generation=2"}), "Dropped generation default/2\n");
  EXPECT_THAT(Ctl({"list"}), AllOf(HasSubstr("first.onnx"), Not(HasSubstr("second.onnx"))));
  ExpectRefused("second.onnx", "--threads=1", {"no generation"});
}

TEST_P(EachStore, ExportsTheRowsThatItImported) {
  EXPECT_THAT(Ctl({"import", "first.onnx", "--store_namespace=prod"}), HasSubstr("prod/1"));
  EXPECT_THAT(Ctl({"export", "rows"}), HasSubstr("nothing is published in namespace 'default'"));
  EXPECT_THAT(Ctl({"export", "rows/", "--store_namespace=prod"}),
              HasSubstr("Exported generation prod/1"));
  const Tensor second = ReadNpy("rows/tables.1.weight.npy");
  EXPECT_THAT(second.shape(), ElementsAre(2000, 64));
  EXPECT_TRUE(Read("first.onnx.data").ends_with(BytesOf(second)));
  EXPECT_THAT(Ctl({"export", "rows", "--store_namespace=prod"}),
              HasSubstr("a new or an empty folder"));
}

TEST_P(EachStore, NeverServesTheRowsOfAnUpdateThatWasRolledBack) {
  const auto change = [&](int64_t id, float value, const std::string& flag = "--generation=0") {
    folder_.Write("key.npy", NpyBytes(DType::kInt64, {1}, {static_cast<long double>(id)}));
    folder_.Write("row.npy", NpyBytes(DType::kFloat32, {1, 1}, {value}));
    return Ctl({"update", "--table=t", "--keys=key.npy", "--rows=row.npy", flag});
  };
  const auto exported = [&] {
    std::filesystem::remove_all(folder_.PathOf("out"));
    EXPECT_THAT(Ctl({"export", "out"}), HasSubstr("Exported"));
    const Tensor rows = ReadNpy("out/t.npy");
    return std::vector(rows.values<float>().begin(), rows.values<float>().end());
  };
  folder_.Write("rows.npy", NpyBytes(DType::kFloat32, {3, 1}, {1, 2, 3}));
  ASSERT_THAT(Ctl({"import", "--table=t", "--rows=rows.npy"}), HasSubstr("default/1"));
  ASSERT_THAT(change(0, 10), HasSubstr("default/2"));
  ASSERT_THAT(change(1, -666), HasSubstr("default/3"));
  ASSERT_THAT(change(2, 30), HasSubstr("default/4"));
  EXPECT_EQ(Ctl({"pin", "--generation=2"}), "Pinned generation default/2\n");
  EXPECT_THAT(exported(), ElementsAre(10, 2, 3));
  EXPECT_THAT(change(2, 40), AllOf(HasSubstr("failed"), HasSubstr("--generation=2")));
  EXPECT_EQ(Ctl({"drop", "--generation=3"}),
            "Dropped generation default/3\nIts rows are still carried by default/4\n");
  EXPECT_THAT(Ctl({"unpin"}), AllOf(HasSubstr("failed"), HasSubstr("drop default/4 too")));
  EXPECT_THAT(Ctl({"compact"}), HasSubstr("default/2 compacted"));
  EXPECT_EQ(Ctl({"compact"}), "Generation default/2 is compact already, as default/5\n");
  EXPECT_THAT(change(2, 40, "--generation=5"), HasSubstr("Published generation default/6"));
  EXPECT_EQ(Ctl({"unpin"}), "Unpinned generation default/2\n");
  EXPECT_THAT(exported(), ElementsAre(10, 2, 40));
}

TEST_F(StoreCommands, UnpinsANamespaceWhosePinIsDamaged) {
  ASSERT_THAT(Ctl({"import", "first.onnx"}), HasSubstr("default/1"));
  folder_.Write("store/default/pin", "x");
  EXPECT_THAT(Ctl({"list"}), HasSubstr("unpin the namespace"));
  EXPECT_EQ(Ctl({"unpin"}), "Unpinned namespace 'default'\n");
  EXPECT_THAT(Ctl({"list"}), HasSubstr("published"));
}

TEST_F(StoreCommands, KnowsACopyOfAModelFromOneThatDiffersInOneBit) {
  const auto set_times = [&](const std::string& folder) {
    const timespec times[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
    for (const char* file : {"/first.onnx", "/first.onnx.data"})
      PCHECK(utimensat(AT_FDCWD, folder_.PathOf(folder + file).c_str(), times, 0) == 0);
  };
  std::string tables = Read("first.onnx.data");
  folder_.Write("copy/first.onnx", Read("first.onnx"));
  folder_.Write("copy/first.onnx.data", tables);
  tables[10 * kRowBytes] ^= 1;  // Between the fingerprint's first two samples.
  folder_.Write("tuned/first.onnx", Read("first.onnx"));
  folder_.Write("tuned/first.onnx.data", tables);
  // The second time as in a container image, where all files have one time.
  for (const char* number : {"1", "2"}) {
    EXPECT_THAT(Ctl({"import", "first.onnx"}), HasSubstr(std::string("default/") + number));
    EXPECT_EQ(Scores("copy/first.onnx", {store_}), Scores("first.onnx"));
    ExpectRefused("tuned/first.onnx", "--threads=1", {"differ in places"});
    for (const char* folder : {".", "copy", "tuned"}) set_times(folder);
  }
}

TEST_F(StoreCommands, RefusesAnUnfinishedGenerationAndExportsAKeyedOne) {
  const ps::TableSchema schema{.name = "a/b",
                               .rows = 1,
                               .width = 2,
                               .type = DType::kFloat16,
                               .keyed = true,
                               .state_width = 1};
  const ps::Store store = ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                          {ps::RocksDbBackend()}, {.create = true})
                              .value();
  LARDER_ASSERT_OK_AND_ASSIGN(ps::Draft draft, store.Begin({.tables = {schema}}));
  LARDER_ASSERT_OK(ps::WriteRecords(*draft.tables()->tables()[0], {{-9, "row.more"}}));
  EXPECT_THAT(Ctl({"list"}), HasSubstr("unfinished"));
  EXPECT_THAT(Ctl({"import", "first.onnx"}), HasSubstr("another writer"));
  ExpectRefused("first.onnx", "--generation=1", {"unfinished"});
  LARDER_ASSERT_OK(draft.Publish());
  ExpectRefused("first.onnx", "--generation=1", {"no table 'tables."});
  EXPECT_THAT(Ctl({"export", "rows"}), HasSubstr("1 table, 1 row,"));
  EXPECT_EQ(BytesOf(ReadNpy("rows/a%2Fb.npy")), "row.");
  EXPECT_EQ(BytesOf(ReadNpy("rows/state/a%2Fb.npy")), "more");
  EXPECT_THAT(ReadNpy("rows/keys/a%2Fb.npy").values<int64_t>(), ElementsAre(-9));

  EXPECT_THAT(Ctl({"import", "rows"}), HasSubstr("Published generation default/2"));
  const auto imported = store.OpenTables(store.Get("default", 2).value()).value();
  EXPECT_THAT(ps::ScanRecords(*imported[0]), IsOkAndHolds(ps::Records{{-9, "row.more"}}));
}

TEST_F(StoreCommands, MakesNoStoreByMistake) {
  EXPECT_THAT(Ctl({"list"}), HasSubstr("there is no store"));
  EXPECT_THAT(Ctl({"import", "missing.onnx"}),
              AllOf(HasSubstr("failed"), HasSubstr("missing.onnx")));
  ExpectRefused("first.onnx", "--threads=1", {"there is no store"});
  EXPECT_FALSE(std::filesystem::exists(folder_.PathOf("store")));
  store_ = "--store=";
  EXPECT_THAT(Ctl({"list"}), HasSubstr("--store"));
  ExpectRefused("first.onnx", "--generation=1", {"but no store"});
}

}  // namespace
}  // namespace larder
