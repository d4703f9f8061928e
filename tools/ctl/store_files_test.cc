// larder-ctl store with files of rows: imports, updates, and what follows them.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/testing/status_matchers.h"
#include "flow/io/row_files/sample_files.h"
#include "flow/synthetic/dlrm.h"
#include "gmock/gmock.h"
#include "tools/ctl/store_fixture.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using enum DType;

std::vector<std::string> Words(std::string_view line) { return absl::StrSplit(line, ' '); }

class Files : public EachStore {
 protected:
  Files() {
    folder_.Write("k0.npy", NpyBytes(kUint64, {2}, {0x1p64L - 1, 7}));
    folder_.Write("r0.npy", NpyBytes(kFloat32, {2, 1}, {1, 2}));
    folder_.Write("k1.npy", NpyBytes(kInt32, {1}, {9}));
    folder_.Write("r1.npy", NpyBytes(kFloat64, {1, 1}, {3}));
    folder_.Write("delta/key", RawBytes(kInt64, {7, 11}));
    folder_.Write("delta/emb_vector", RawBytes(kFloat32, {20, 40}));
  }

  std::string Do(std::string_view line) const { return Ctl(Words(line)); }

  void ImportBoth() const {
    ASSERT_EQ(Do("import --table=a/b --rows=r?.npy --keys=k0.npy --keys=k1.npy --table=dense "
                 "--rows=r1.npy,r0.npy"),
              "Published generation default/1 (2 tables, 6 rows, 24 B)\n"
              "  'a/b': 3 rows of width 1\n  'dense': 3 rows of width 1\n");
  }

  // "id=value ..." for the keyed table, by way of an export to `out`.
  std::string Keyed(const std::string& flag = "--generation=0") const {
    std::filesystem::remove_all(folder_.PathOf("out"));
    if (std::string said = Ctl({"export", "out", flag}); !said.starts_with("Exported")) return said;
    const Tensor keys = ReadNpy("out/keys/a%2Fb.npy");
    const Tensor rows = ReadNpy("out/a%2Fb.npy");
    std::map<int64_t, float> sorted;
    for (int64_t i = 0; i < keys.element_count(); ++i)
      sorted[keys.values<int64_t>()[i]] = rows.values<float>()[i];
    return absl::StrJoin(sorted, " ", absl::PairFormatter("="));
  }

  void ExpectRefusal(std::string_view line, const std::string& cause) const {
    const std::string said = Do(line);
    EXPECT_THAT(said, AllOf(StartsWith("failed: larder-ctl: "), HasSubstr(cause))) << line;
    EXPECT_EQ(said.find('\n') + 1, said.size()) << said;
  }

  // Repeats the command until a killed writer's lease has expired, which only Valkey can tell.
  std::string DoWhenFree(std::string_view line) const {
    std::string said = Do(line);
    for (int tries = 0; tries < 300 && absl::StrContains(said, "another writer"); ++tries) {
      usleep(100'000);
      said = Do(line);
    }
    return said;
  }

  // Runs `line` on three shards of table a/b. The writer signals itself when it has written the
  // first shard to the store and is about to read the second, so its generation is unfinished.
  ProcessResult InterruptAtSecondShard(const std::string& line, int signal) const {
    const std::string shards =
        " --table=a/b --rows=first,second.npy,third.npy --keys=first,second_key.npy,third_key.npy";
    const std::string preload = std::filesystem::absolute("tools/ctl/signal_at_read.so");
    return Shell(absl::StrCat(ShellCommand({"exec", "env", "LD_PRELOAD=" + preload}), " SIGNAL=",
                              signal, " SIGNAL_FILE=second.npy ", CtlLine(Words(line + shards))));
  }

  // The first shard has other values for keys of the table that ImportBoth makes.
  void WriteThreeShards() const {
    constexpr int kRows = 10'000;
    std::vector<int64_t> keys(kRows);
    for (int64_t i = 0; i < kRows; ++i) keys[i] = i * 1'000'003 % kRows;
    folder_.Write("first/key",
                  {reinterpret_cast<const char*>(keys.data()), kRows * sizeof(int64_t)});
    folder_.Write("first/emb_vector", std::string(kRows * sizeof(float), '\0'));
    folder_.Write("second_key.npy", NpyBytes(kInt64, {1}, {-2}));
    folder_.Write("second.npy", NpyBytes(kFloat32, {1, 1}, {5}));
    folder_.Write("third_key.npy", NpyBytes(kInt64, {1}, {-3}));
    folder_.Write("third.npy", NpyBytes(kFloat32, {1, 1}, {6}));
  }
};

INSTANTIATE_TEST_SUITE_P(All, Files, ::testing::Values("rocksdb", "valkey"),
                         [](const auto& info) { return info.param; });

TEST_P(Files, BuildsOnNoGenerationThatItsUserMayNotHaveMeant) {
  ImportBoth();
  LARDER_ASSERT_OK(WriteDlrm({.tables = 1, .rows = 2}, folder_.PathOf("ranker.onnx")));
  const std::string update = "update --table=a/b --rows=r1.npy --keys=k1.npy";
  EXPECT_THAT(Do(update), HasSubstr("default/2"));
  ExpectRefusal("compact --generation=1", "would undo the later default/2");
  EXPECT_THAT(Do(update + " --model=ranker.onnx"), HasSubstr("default/3"));
  ExpectRefusal(update, "newest are default/3, default/2 (no weights); choose with --model or");
  ExpectRefusal(update + " --model=first.onnx", "none belongs to --model");
  EXPECT_THAT(Do(update + " --generation=2"), HasSubstr("default/4"));
  EXPECT_THAT(Do(update + " --model=ranker.onnx"),
              AllOf(HasSubstr("default/5"), HasSubstr("default/3")));
  ExpectRefusal(update + " --generation=1", "would undo the later default/2, default/4;");
  ExpectRefusal("pin --generation=4", "would not hold the readers of default/5,");
}

TEST_P(Files, KeepTheNewestForEachOwnerAndSetOfTables) {
  for (const char* flags : {"t", "t", "t --model=first.onnx", "other"})
    ASSERT_THAT(Do(absl::StrCat("import --rows=delta --table=", flags)), StartsWith("Published"));
  EXPECT_EQ(Do("drop --keep_newest=1"), "Dropped generation default/1\n");
  EXPECT_THAT(Do("import --table=t --rows=delta"), HasSubstr("default/5 belongs to no weights"));
}

TEST_P(Files, AreImportedUpdatedCompactedAndImportedAgain) {
  ImportBoth();
  EXPECT_EQ(Keyed(), "-1=1 7=2 9=3");
  folder_.Write("two.npy", NpyBytes(kInt8, {1}, {2}));
  EXPECT_EQ(Do("update --table=a/b --rows=delta --delete=k1.npy --table=dense --rows=r1.npy "
               "--keys=two.npy"),
            "Published generation default/2 (2 tables, 6 rows, 24 B): default/1 with 3 upserts and "
            "1 delete\n");
  const std::string updated = "-1=1 7=20 11=40";
  EXPECT_EQ(Keyed(), updated);
  EXPECT_THAT(Do("list"),
              ContainsRegex("default +2 +published +update +1 +4 +1 +2 +6 +24 B +[0-9]+s"));
  EXPECT_THAT(Do("list --generation=2"), ContainsRegex("a/b +keyed +3 +1 +float32 +12 B +2 +1"));

  EXPECT_THAT(Do("import out --store_namespace=copy"), StartsWith("Published generation copy/1"));
  EXPECT_EQ(Keyed("--store_namespace=copy"), updated);
  EXPECT_THAT(ReadNpy("out/dense.npy").values<float>(), ::testing::ElementsAre(3, 1, 3));

  EXPECT_THAT(Do("compact"), HasSubstr("default/3 (2 tables, 6 rows, 24 B): default/2 compacted"));
  EXPECT_EQ(Do("compact"), "Generation default/3 is compact already\n");
  EXPECT_EQ(Keyed(), updated);
  Do("pin --generation=1");
  EXPECT_THAT(Do("update --delete=k0.npy --table=a/b --generation=1"), HasSubstr("default/1 with"));
  Do("unpin");
  EXPECT_EQ(Keyed(), "9=3");
}

TEST_P(Files, AnExportKeepsTheModeOfTheEmptyFolderThatItFills) {
  ImportBoth();
  ASSERT_EQ(Shell("mkdir -m 700 private").exit_status, 0);
  EXPECT_THAT(Do("export private"), StartsWith("Exported"));
  EXPECT_EQ(Shell("stat -c %a private").out, "700\n");
}

TEST_P(Files, WithRawKeysOfEitherSizeNeedTheirTypeOrWidth) {
  const std::string hashes = RawBytes(kUint32, {0x9E3779B9, 0xF39CC060, 0x5CEDC834, 0x1082276B});
  for (const char* name : {"ids", "ids.uint32", "ids.int64", "hugectr/key"})
    folder_.Write(name, hashes);
  folder_.Write("small", RawBytes(kInt64, {5, 6}));
  folder_.Write("hugectr/emb_vector", RawBytes(kFloat32, {1, 2, 3, 4}));
  const std::string rows = " --table=t --rows=hugectr/emb_vector --keys=";
  const std::string doubt = "ids: may hold 2 keys of 64 bits or 4 of 32";
  ExpectRefusal("import" + rows + "ids", doubt);
  EXPECT_THAT(Do("import" + rows + "ids.uint32"), HasSubstr("4 rows of width 1"));
  ExpectRefusal("update" + rows + "ids", "width 2");
  ExpectRefusal("update --table=t --delete=ids", doubt);
  EXPECT_THAT(Do("update --table=t --delete=ids.uint32"), HasSubstr("4 deletes"));
  for (const char* keys : {"ids --width=2", "ids.int64", "hugectr/key", "small"})
    EXPECT_THAT(Do("import" + rows + keys), HasSubstr("2 rows of width 2")) << keys;
  EXPECT_THAT(Do("update" + rows + "ids"), HasSubstr("2 upserts"));
}

TEST_P(Files, APinOutlastsUpdatesAndDrops) {
  ImportBoth();
  EXPECT_THAT(Do("unpin"), HasSubstr("Nothing was pinned"));
  ExpectRefusal("pin", "--generation");
  ExpectRefusal("pin --generation=2", "default/2");
  EXPECT_EQ(Do("pin --generation=1"), "Pinned generation default/1\n");
  EXPECT_THAT(Do("update --table=a/b --rows=delta --generation=1"),
              HasSubstr("warning: default/1 is pinned"));
  Do("update --table=a/b --delete=k1.npy --generation=2");
  EXPECT_THAT(Do("list"), ContainsRegex("default +1 +pinned"));
  ExpectRefusal("drop --generation=1", "pinned");
  ExpectRefusal("drop --keep_newest=0", "at least 1");
  ExpectRefusal("drop --generation=2 --table=a/b", "takes none of --table");
  EXPECT_EQ(Do("drop --keep_newest=1"), "Nothing to drop\n");
  EXPECT_EQ(Do("unpin"), "Unpinned generation default/1\n");
  EXPECT_EQ(Do("drop --keep_newest=3"), "Nothing to drop\n");
  EXPECT_EQ(Do("drop --keep_newest=1"),
            "Dropped generation default/1\nDropped generation default/2\n");
  EXPECT_EQ(Keyed(), "-1=1 7=20 11=40");
}

TEST_P(Files, ThatAreRefusedLeaveNothing) {
  ExpectRefusal("import --table=t --rows=r0.npy,delta --keys=k0.npy,delta",
                "table 't': delta/key: row 0: duplicate key 7, which is also in row 1 of k0.npy");
  EXPECT_FALSE(std::filesystem::exists(folder_.PathOf("store")));
  ImportBoth();
  folder_.Write("nan.npy", NpyBytes(kFloat32, {1, 1}, {NAN}));
  folder_.Write("wide.npy", NpyBytes(kFloat32, {1, 2}, {1, 2}));
  const std::pair<std::string_view, std::string> refusals[] = {
      {"import", "needs just one of"},
      {"import first.onnx --table=t", "needs just one of"},
      {"import --table=t --rows r0.npy r1.npy", "if 'r1.npy' is a shard, join"},
      {"import --table=t --keys k0.npy k1.npy --rows r0.npy r1.npy", "'k1.npy' is one argument"},
      {"update --table=t --delete k0.npy k1.npy", "'k1.npy' is one argument too many"},
      {"import delta", "--table and --rows"},
      {"import --rows=r0.npy", "--rows must follow"},
      {"import --table=t", "needs --rows"},
      {"import --table=t --rows=r0.npy --keys=", "--keys: a file's name is empty"},
      {"import --table=t --rows=r0.npy --keys=k1.npy", "lengths disagree"},
      {"import --table=t --rows=r0.npy --table=t --rows=r1.npy", "'t' is named twice"},
      {"import --table=t --rows=r0.npy --width=2 --width=1", "--width: is given twice"},
      {"import --table=t --rows=r0.npy --delete=k1.npy", "for store update"},
      {"import --table=t --rows=r0.npy,nan.npy", "nan.npy: row 0: column 0 is nan"},
      {"import --table=dense --rows=r0.npy", "lacks 'a/b' of default/1"},
      {"import --table=t --rows=r0.npy --model=absent.onnx", "absent.onnx"},
      {"update --table=a/b", "needs --rows"},
      {"update --table=dense --rows=r0.npy", "needs --keys"},
      {"update --table=other --rows=delta", "other"},
      {"update --table=a/b --rows=delta --delete=k0.npy", "duplicate key 7"},
      {"update --table=a/b --rows=wide.npy --keys=k1.npy", "width 2"},
      {"update --table=dense --rows=r1.npy --keys=k1.npy", "row 0 (key 9): that id is outside"},
      {"update --table=dense --delete=k1.npy", "dense"},
  };
  for (const auto& [line, cause] : refusals) ExpectRefusal(line, cause);
  EXPECT_EQ(std::ranges::count(Do("list"), '\n'), 2);
  EXPECT_THAT(Do("import --table=dense --rows=nan.npy --allow_non_finite --allow_missing_tables"),
              StartsWith("Published"));
}

TEST_P(Files, AnInterruptedWriterLeavesThePreviousGenerationWhole) {
  ImportBoth();
  WriteThreeShards();
  for (const std::string verb : {"import", "update"}) {
    SCOPED_TRACE(verb);
    const std::string line = verb + " --allow_missing_tables";
    const ProcessResult stopped = InterruptAtSecondShard(line, SIGINT);
    EXPECT_EQ(stopped.exit_status, 1);
    EXPECT_THAT(stopped.err, HasSubstr("interrupted"));
    EXPECT_THAT(Do("list"), Not(HasSubstr("unfinished")));

    EXPECT_EQ(InterruptAtSecondShard(line + " --store_timeout_ms=1500", SIGKILL).exit_status,
              -SIGKILL);
    EXPECT_THAT(Do("list"), HasSubstr("unfinished"));
    EXPECT_EQ(Keyed(), "-1=1 7=2 9=3");
    EXPECT_THAT(DoWhenFree("update --table=a/b --rows=delta"), HasSubstr("default/1 with"));
    EXPECT_THAT(Do("list"), Not(HasSubstr("unfinished")));
    EXPECT_EQ(Keyed(), "-1=1 7=20 9=3 11=40");
    const std::vector<std::string> said =
        absl::StrSplit(Do("export newest"), absl::ByAnyChar(" /"));
    EXPECT_THAT(Do("drop --generation=" + said[3]), StartsWith("Dropped"));
    std::filesystem::remove_all(folder_.PathOf("newest"));
  }
}

TEST_F(StoreCommands, RowsFromFilesServeTheModelThatTheyAreTiedTo) {
  const std::string own = Scores("first.onnx");
  Ctl(Words("import first.onnx --store_namespace=source"));
  Ctl(Words("export rows --store_namespace=source"));
  EXPECT_THAT(Ctl({"import", "rows"}), StartsWith("Published"));
  ExpectRefused("first.onnx", "--threads=1", {"no generation"});
  EXPECT_THAT(Ctl(Words("import rows --model=first.onnx")), StartsWith("Published"));
  EXPECT_EQ(Scores("first.onnx", {store_}), own);

  LARDER_ASSERT_OK(WriteDlrm({.tables = 2, .rows = 2, .top = {8}}, folder_.PathOf("tiny.onnx")));
  folder_.Write("larder.txtpb", R"(table { name: "tables.0.weight" alias: "tables.1.weight" }
                                   table { name: "tables.1.weight" alias: "tables.0.weight" })");
  EXPECT_THAT(
      Shell(ShellCommand(
                {PathBesideThisBinary("../larder-ctl").value(), "model", "tiny.onnx", store_}))
          .out,
      ContainsRegex(
          "tables.0.weight +2000 [^\n]* tables.1.weight +default/1 in rocksdb:[^ ]+ +dense"));
}

}  // namespace
}  // namespace larder
