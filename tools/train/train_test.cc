// Goes through the real larder-train.

#include <fcntl.h>
#include <sys/file.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/model/report/stats.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/store.h"
#include "ps/store/update.h"
#include "ps/testing/changes.h"
#include "ps/testing/records.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kIds = 400;
constexpr int kNever = 0;

// Whole numbers of sixteenths, the same with any library.
Tensor Weights(Shape shape, uint32_t seed) {
  Tensor tensor = Tensor::Allocate(DType::kFloat32, std::move(shape)).value();
  std::mt19937 random(seed);
  for (float& number : tensor.values<float>())
    number = static_cast<float>(random() % 15) / 16 - 0.4375F;
  return tensor;
}

// Low items are liked.
std::string Clicks(int rows, uint32_t seed) {
  std::mt19937 random(seed);
  std::string text = "user,item,clicked\n";
  for (int row = 0; row < rows; ++row) {
    const uint32_t user = random() % kIds;
    const uint32_t item = random() % kIds;
    absl::StrAppend(&text, user, ",", item, ",", item < kIds / 2 ? 1 : 0, "\n");
  }
  return text;
}

class TrainTest : public ::testing::Test {
 protected:
  TrainTest() {
    WriteRecommender("model.onnx", 1);
    folder_.Write("clicks.csv", Clicks(640, 1));
  }

  void WriteRecommender(const std::string& name, uint32_t seed, bool drops = false) const {
    WriteModel(folder_.path(),
               absl::StrCat(R"(
        m (int64[N] user, int64[N] item) => (float[N] score) <float half = {0.5}> {
          who = Gather(users, user)
          what = Gather(items, item)
          both = Concat<axis = 1>(who, what))",
                            drops ? R"(
          is_training = Constant<value = bool {1}>()
          kept = Dropout(both, half, is_training)
          product = MatMul(kept, head))"
                                  : R"(
          product = MatMul(both, head))",
                            R"(
          logit = Mul(product, half)
          score = Sigmoid(logit)
        })"),
               {{"users", Weights({kIds, 4}, seed)},
                {"items", Weights({kIds, 4}, 2)},
                {"head", Weights({8}, 3)}},
               {.name = name});
  }

  // Adds the usual flags that `flags` lacks. `prefix` goes before the command.
  ProcessResult Train(std::string flags, const std::string& prefix = "",
                      const std::string& model = "model.onnx") const {
    for (const std::string_view usual :
         {"--input=clicks.csv", "--label=clicked", "--output=out", "--batch_size=32",
          "--learning_rate=0.05", "--cache_dir=off", "--threads=2"}) {
      if (!absl::StrContains(flags, usual.substr(0, usual.find('=') + 1)))
        absl::StrAppend(&flags, " ", usual);
    }
    return RunProcess({"sh", "-c",
                       absl::StrCat("cd ", folder_.path(), " && exec env ", prefix, " ", binary_,
                                    " ", model, " ", flags)})
        .value();
  }

  // Raises `signal` at the `moment`th sync, link or rename after the process's first `checkpoints`.
  ProcessResult TrainUntilSignal(int signal, int moment, const std::string& flags,
                                 int checkpoints = 0) const {
    return Train(flags, absl::StrCat("LD_PRELOAD=", preload_, " SIGNAL=", signal, " SIGNAL_AT=",
                                     moment, " SIGNAL_AFTER_CHECKPOINTS=", checkpoints));
  }

  std::string Succeed(const std::string& flags) const {
    const ProcessResult result = Train(flags);
    EXPECT_EQ(result.exit_status, 0) << flags;
    EXPECT_EQ(result.err, "") << flags;
    return result.out;
  }

  std::string Result(const std::string& output = "out") const {
    const std::string path = folder_.PathOf(output + "/model.onnx");
    return ReadFile(path).value_or("no model") + ReadFile(path + ".data").value_or("no data");
  }

  std::string ResultOf(const std::string& flags) {
    const std::string output = absl::StrCat("reference", ++references_);
    Succeed(absl::StrCat(flags, " --output=", output));
    return Result(output);
  }

  std::map<std::string, std::string> AllFiles() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path()))
      files[entry.path()] = entry.is_directory() ? "" : ReadFile(entry.path()).value();
    return files;
  }

  static void ExpectFailure(const ProcessResult& result, const std::string& words) {
    EXPECT_EQ(result.exit_status, 1) << words;
    EXPECT_THAT(result.err, HasSubstr(words));
    EXPECT_EQ(result.err.find('\n'), result.err.size() - 1) << result.err;
  }

  void ExpectRefusal(const std::string& flags, const std::string& words,
                     const std::string& model = "model.onnx") const {
    const auto before = AllFiles();
    ExpectFailure(Train(flags, "", model), words);
    EXPECT_TRUE(AllFiles() == before) << flags;
  }

  TempFolder folder_;
  const std::string binary_ = std::filesystem::absolute("tools/larder-train");
  const std::string preload_ = std::filesystem::absolute("tools/train/signal_at_sync.so");
  int references_ = 0;
};

TEST_F(TrainTest, ReadsJsonLinesFromStandardInputAndResumes) {
  const std::string convert =
      R"(sed -E '1d; s/(.+),(.+),(.+)/{"user":\1,"item":\2,"clicked":\3}/' clicks.csv)";
  folder_.Write(
      "clicks.jsonl",
      RunProcess({"sh", "-c", absl::StrCat("cd ", folder_.path(), " && ", convert)})->out);
  Succeed("--input=- <clicks.jsonl");
  Succeed("--input=- --epochs=2 <clicks.jsonl");
  EXPECT_TRUE(Result() == ResultOf("--epochs=2"));
  folder_.Write("other.csv", Clicks(640, 2));
  ExpectRefusal("--input=- --epochs=3 <other.csv", "other rows");
}

TEST_F(TrainTest, TrainsOnAFileWithoutAHeaderOnlyWithColumns) {
  const std::string clicks = Clicks(640, 1);
  folder_.Write("bare.csv", clicks.substr(clicks.find('\n') + 1));
  ExpectRefusal("--input=bare.csv", "bare.csv: the header is missing");
  EXPECT_TRUE(ResultOf("--input=bare.csv --columns=user,item,clicked") == ResultOf(""));
}

TEST_F(TrainTest, ListsTheWeightsLearnsAndReports) {
  folder_.Write("clicks.csv", Clicks(4000, 1));
  folder_.Write("held.csv", Clicks(100, 2));
  EXPECT_THAT(Succeed("--epochs=3 --eval=held.csv --stats=out/stats.json --device_cache=10%"),
              AllOf(ContainsRegex("Trained.*\nhead +float32.8.\nitems +float32.400, 4. +table\n"),
                    ContainsRegex("Frozen.*\nhalf +float32.. +a constant\n"),
                    ContainsRegex("Epoch 3: loss 0.0[0-9]+, [0-9]+ rows a second, hit rate"),
                    ContainsRegex("after epoch 3: log loss 0.0[0-9]+, AUC 1.000000, on 100 rows")));
  LARDER_ASSERT_OK_AND_ASSIGN(const RunStats stats, ReadStats(folder_.PathOf("out/stats.json")));
  EXPECT_EQ(stats.rows(), 12000);
  EXPECT_EQ(stats.model_version(), "1");
  EXPECT_EQ(stats.devices_size(), 1);
  ASSERT_EQ(stats.tables_size(), 2);
  EXPECT_EQ(stats.tables(0).placement(), "cached");
  EXPECT_GT(stats.tables(0).writebacks(), 0);
}

TEST_F(TrainTest, TheSeedDecidesTheOrderAndTheFormatDoesNot) {
  EXPECT_TRUE(ResultOf("--seed=1") != ResultOf("--seed=2"));
  EXPECT_TRUE(ResultOf("--seed=1 --shuffle=false") == ResultOf("--seed=2 --shuffle=false"));

  folder_.Write("clicks.csv", "item;uid;clicked\n1;7;1\n2;8;0\n3;7;1\n");
  std::filesystem::create_directory(folder_.PathOf("arrays"));
  SaveNpy(folder_.PathOf("arrays/user.npy"), Tensor::Of<int32_t>({3}, {7, 8, 7}));
  SaveNpy(folder_.PathOf("arrays/item.npy"), Tensor::Of<int64_t>({3}, {1, 2, 3}));
  SaveNpy(folder_.PathOf("arrays/clicked.npy"), Tensor::Of<int64_t>({3, 1}, {1, 0, 1}));
  for (const std::string size : {" --batch_size=2", " --batch_size=8"})
    EXPECT_TRUE(ResultOf("--bind=user=uid" + size) == ResultOf("--input=arrays" + size));
}

// RocksDB's background threads sync files too, so how many steps fit before a given sync depends on
// the machine. Every second kill therefore waits for two checkpoints, of which at most one is the
// checkpoint before the first step. That saves at least ten steps on any machine. The other kills
// count from the start of the process, so they can also fall within the resumption.
TEST_F(TrainTest, TwentyKillsChangeNoBit) {
  WriteRecommender("model.onnx", 1, /*drops=*/true);
  for (const std::string device : {"cpu", "sim:0"}) {
    const std::string flags = "--epochs=6 --shuffle_buffer=8KiB --device=" + device;
    const std::string cached = flags + " --device_cache=1% --host_cache=0";
    std::filesystem::remove_all(folder_.PathOf("out"));
    std::mt19937 random(1);
    for (int kill = 0; kill < 20; ++kill) {
      const int checkpoints = kill % 2 == 0 ? 0 : 2;
      const auto moment =
          static_cast<int>(checkpoints == 0 ? 20 + random() % 60 : 1 + random() % 20);
      ASSERT_EQ(TrainUntilSignal(SIGKILL, moment, cached + " --checkpoint_steps=1", checkpoints)
                    .exit_status,
                -SIGKILL)
          << kill;
    }
    EXPECT_THAT(Succeed(cached + " --checkpoint_steps=50"),
                ContainsRegex("Resuming.* step [0-9]{2}"));
    EXPECT_TRUE(Result() == ResultOf(flags)) << device;
  }
}

// From before the first checkpoint to after the result's last rename.
TEST_F(TrainTest, AKillAtAnyMomentChangesNoBit) {
  const std::string flags = "--batch_size=320 --checkpoint_steps=1 --device_cache=1%";
  const std::string straight = ResultOf(flags);
  int moment = 1;
  for (; TrainUntilSignal(SIGKILL, moment, flags).exit_status == -SIGKILL; ++moment) {
    ASSERT_TRUE(absl::StartsWith(Result(), "no model") || Result() == straight) << moment;
    ASSERT_EQ(TrainUntilSignal(SIGKILL, kNever, flags).exit_status, 0) << moment;
    ASSERT_TRUE(Result() == straight) << moment;
    std::filesystem::remove_all(folder_.PathOf("out"));
  }
  EXPECT_GT(moment, 20);
}

// The items are a placeholder for keyed rows, most of which are new. Only the tables train, so each
// child is the newest generation that suits the model, and a resumed run must not take it.
TEST_F(TrainTest, PublishesOnceWhereverItIsKilled) {
  const auto store =
      ps::Store::Open("rocksdb:" + folder_.PathOf("rows"), {ps::RocksDbBackend()}, {.create = true})
          .value();
  const ps::TableSchema schema = {.name = "goods", .rows = 10, .width = 4, .keyed = true};
  ps::Draft draft = store.Begin({.tables = {schema}}).value();
  LARDER_ASSERT_OK(ps::WriteRecords(*draft.tables()->tables()[0], ps::RandomRecords(schema, 1)));
  LARDER_ASSERT_OK(draft.Publish());
  const auto published = [&] {
    const std::vector<ps::Generation> all = store.List().value();
    EXPECT_EQ(all.size(), 2);
    return ps::ScanRecords(*store.OpenTables(all.back()).value()[0]).value();
  };
  folder_.Write("larder.txtpb",
                "store: 'rocksdb:rows' table { name: 'items' alias: 'goods' unknown_ids: ZEROS "
                "ids: KEYED expire_after_steps: 1 }");
  ExpectFailure(Train(""), "--publish");
  const std::string flags = "--publish --trainable=items --batch_size=320";
  EXPECT_THAT(Succeed(flags),
              ContainsRegex("Published [0-9]{3} changed rows of default/1 as default/2"));
  const ps::Records straight = published();

  // A finished run only publishes and writes again, so the kills fall on just that.
  LARDER_ASSERT_OK(store.Drop("default", 2));
  ExpectFailure(Train(flags), "was dropped; remove ");
  int moment = 1;
  for (;; moment += 3) {
    std::filesystem::remove(folder_.PathOf("out/model.onnx"));
    std::filesystem::remove(folder_.PathOf("out/checkpoint/state/published-0"));
    if (TrainUntilSignal(SIGKILL, moment, flags).exit_status != -SIGKILL) break;
    Succeed(flags + " --device_cache=0");
    ASSERT_TRUE(published() == straight) << moment;
    LARDER_ASSERT_OK(store.Drop("default", store.List("default").value().back().number));
  }
  EXPECT_GT(moment, 12);
  const std::string data = folder_.PathOf("out/model.onnx.data");
  std::filesystem::permissions(data, std::filesystem::perms::owner_read);
  Succeed(flags);
  EXPECT_EQ(std::filesystem::status(data).permissions(), std::filesystem::perms::owner_read);
  EXPECT_TRUE(published() == straight);
  // The first generation's rows last as long as the child that lies over them.
  const int64_t child = store.List().value().back().number;
  LARDER_ASSERT_OK(store.Drop("default", 1));
  Succeed(flags);
  LARDER_ASSERT_OK(ps::Compact(store, "default", child));
  LARDER_ASSERT_OK(store.Drop("default", child));
  ExpectFailure(Train(flags), "was trained over generation 1");
}

TEST_F(TrainTest, PublishingUndoesNoLaterGeneration) {
  const auto store =
      ps::Store::Open("rocksdb:" + folder_.PathOf("rows"), {ps::RocksDbBackend()}, {.create = true})
          .value();
  const ps::TableSchema schema = {.name = "goods", .rows = 10, .width = 4, .keyed = true};
  const auto import = [&] {
    LARDER_ASSERT_OK(ps::Import(store, {}, {ps::SourceOf(schema, {ps::RandomRecords(schema, 1)})}));
  };
  const std::string zeros(schema.record_size(), '\0');
  const auto update = [&](int64_t id) {
    LARDER_ASSERT_OK(ps::Update(store, {.tables = {ps::ChangesOf("goods", {{id, zeros}})}}));
  };
  const auto newest_rows = [&] {
    return ps::ScanRecords(*store.OpenTables(store.List().value().back()).value()[0]).value();
  };
  import();
  folder_.Write("clicks.csv", Clicks(639, 1) + "1,7,1\n");
  folder_.Write("larder.txtpb",
                "store: 'rocksdb:rows' table { name: 'items' alias: 'goods' unknown_ids: ZEROS }");
  const std::string flags = "--publish --trainable=items --batch_size=320 ";
  Succeed(flags + "--stats=stats.json");
  EXPECT_EQ(ReadStats(folder_.PathOf("stats.json")).value().generation(), 1);
  const std::string after_one_epoch = newest_rows().at(7);

  // No click has the first id, and one has the second.
  update(kIds);
  EXPECT_THAT(Succeed(flags + "--epochs=2"), HasSubstr("of default/1 as default/4"));
  EXPECT_EQ(newest_rows().at(kIds), zeros);
  EXPECT_NE(newest_rows().at(7), after_one_epoch);
  update(7);
  const ProcessResult refused = Train(flags + "--epochs=3");
  ExpectFailure(refused, "id 7 of table 'goods'");
  EXPECT_THAT(refused.err, HasSubstr("pinning default/1; the checkpoint is kept"));
  EXPECT_EQ(newest_rows().at(7), zeros);

  LARDER_ASSERT_OK(store.Pin("default", 1));
  EXPECT_THAT(Succeed(flags + "--epochs=3"),
              AllOf(HasSubstr("Already trained"), HasSubstr("of default/1 as default/7")));
  EXPECT_FALSE(newest_rows().contains(kIds));
  LARDER_ASSERT_OK(store.Unpin("default"));

  import();
  import();
  EXPECT_THAT(Succeed(flags + "--epochs=3"), HasSubstr("of default/1 as default/7"));
  ExpectFailure(Train(flags + "--epochs=4"), "would undo the later default/8, default/9;");
  ExpectFailure(Train(flags + "--output=new --generation=8"), "would undo the later default/9;");
  EXPECT_THAT(Succeed(flags + "--output=new"), HasSubstr("of default/9 as default/10"));
}

TEST_F(TrainTest, LeavesAFolderAloneWhileAnotherRunHoldsItsLockFile) {
  for (const char* epochs : {"--epochs=1", "--epochs=2"}) {
    folder_.Write("out/checkpoint/.lock", "");
    {
      const std::string path = folder_.PathOf("out/checkpoint/.lock");
      const FileDescriptor lock(open(path.c_str(), O_RDWR | O_CLOEXEC));
      ASSERT_EQ(flock(lock.get(), LOCK_EX | LOCK_NB), 0);
      ExpectRefusal(epochs, "another writer is at work");
    }
    Succeed(epochs);
  }
}

TEST_F(TrainTest, NamesTheLineOfAFeatureThatSpoilsAStep) {
  WriteModel(folder_.path(), "m (float[N, 2] x) => (y) { r = MatMul(x, w) y = Sigmoid(r) }",
             {{"w", Weights({2}, 1)}});
  folder_.Write("clicks.csv", "x,clicked\n1 2,0\n3 nan,1\n5 6,1\n");
  ExpectFailure(Train("--trainable=w"), "clicks.csv: line 3: input 'x' holds nan");
}

TEST_F(TrainTest, CtrlCStopsWithALineAndTheSameCommandResumes) {
  const std::string flags = "--epochs=3 --checkpoint_steps=5";
  ExpectFailure(TrainUntilSignal(SIGINT, 1, flags), "interrupted");
  ExpectFailure(TrainUntilSignal(SIGINT, 100, flags), "interrupted");
  ExpectFailure(TrainUntilSignal(SIGTERM, 60, flags), "interrupted");
  EXPECT_THAT(Succeed(flags), HasSubstr("Resuming"));
  EXPECT_TRUE(Result() == ResultOf(flags));
}

TEST_F(TrainTest, AFinishedRunCanBeRepeatedAndContinued) {
  Succeed("--epochs=2");
  const std::string first = Result();
  std::filesystem::remove(folder_.PathOf("out/model.onnx.data"));
  folder_.Write("clicks.csv", absl::StrReplaceAll(Clicks(640, 1), {{",", "\t"}}));
  EXPECT_THAT(Succeed("--epochs=2"), AllOf(HasSubstr("Already trained"), Not(HasSubstr("Epoch"))));
  ExpectFailure(Train("--epochs=1"), "past the end of --epochs=1");
  EXPECT_TRUE(Result() == first);
  Succeed("--epochs=3");
  EXPECT_TRUE(Result() == ResultOf("--epochs=3"));
}

TEST_F(TrainTest, BadInputIsRefusedBeforeAnythingIsWritten) {
  folder_.Write("ratings.csv", Clicks(640, 1) + "1,2,5\n");
  folder_.Write("empty.csv", "user,item,clicked\n");
  folder_.Write("theirs/model.onnx", "precious");
  folder_.Write("others/checkpoint/notes", "precious");
  WriteRecommender("other.onnx", 9);
  for (const bool after_a_run : {false, true}) {
    if (after_a_run) Succeed("");
    ExpectRefusal("--label=liked", "--label: no column 'liked' among 'user', 'item', 'clicked'");
    ExpectRefusal("--label=user", "'user', which is an input");
    ExpectRefusal("--input=ratings.csv", "ratings.csv: line 642: the label 5 is outside [0, 1]");
    ExpectRefusal("--eval=ratings.csv", "ratings.csv: line 642");
    ExpectRefusal("--input=empty.csv", "has no rows");
    ExpectRefusal("--input=-", "standard input: line 1: the file is empty");
    ExpectRefusal("--output=theirs", "theirs/model.onnx: exists");
    ExpectRefusal("--output=others", "holds other files");
    ExpectRefusal("--output=.", "./model.onnx: exists");
    ExpectRefusal("--padding_rows=items=0 --padding_rows=none", "or none, not 'none'");
    ExpectRefusal("--optimizer=lion", "not 'lion'");
    ExpectRefusal("--learning_rate=-1", "learning rate");
  }
  ExpectRefusal("--stats=clicks.csv", "would overwrite the input");
  ExpectRefusal("--stats=out/checkpoint/run.txtpb", "would overwrite");
  ExpectRefusal("", "out: the checkpoint belongs to another model", "other.onnx");
  ExpectRefusal("", "is a file of the model being trained", "out/model.onnx");
  ExpectRefusal("--publish", "nothing to publish");
  folder_.Write("larder.txtpb", "table { name: 'items' unknown_ids: ZEROS }");
  ExpectRefusal("", "other rows or rules for its tables");
  folder_.Write("larder.txtpb", "table { name: 'itmes' }");
  ExpectRefusal("", "'itmes'");
}

TEST_F(TrainTest, AResumedRunMustBeTheSameRun) {
  Succeed("");
  folder_.Write("other.csv", Clicks(640, 2));
  ExpectRefusal("--batch_size=16", "made with --batch_size='32', not '16'");
  ExpectRefusal("--optimizer=sgd --allow_changes", "--optimizer='adam', not 'sgd'");
  ExpectRefusal("--seed=1", "--seed='0', not '1'");
  ExpectRefusal("--trainable=head", "--trainable='head,items,users', not 'head'");
  ExpectRefusal("--learning_rate=0.5", "go on from it with --allow_changes");
  ExpectRefusal("--input=other.csv", "trained on other rows than those in other.csv");
  ExpectFailure(Train("--input=other.csv --allow_changes"), "raise --epochs");
  Succeed("--epochs=2 --learning_rate=0.5 --input=other.csv --allow_changes");
  Succeed("--epochs=2 --learning_rate=0.5 --input=other.csv");
}

// The first run's record is like that of a release whose defaults were these flags.
TEST_F(TrainTest, AResumedRunKeepsTheWeightsAndPaddingRowsOfTheFirst) {
  std::vector<float> rows(kIds, 0.5F);
  rows[20] = 0;
  WriteModel(folder_.path(), R"(
      m (int64[N] item, float[N, 1] user) => (score) {
        row = Gather(items, item)
        scaled = Div(user, spread)
        dense = MatMul(scaled, head)
        logit = Add(row, dense)
        score = Sigmoid(logit)
      })",
             {{"items", Tensor::Of<float>({kIds, 1}, rows)},
              {"head", Weights({2, 1}, 1)},
              {"spread", Tensor::Of<float>({2}, {300, 500})}});
  EXPECT_THAT(Succeed("--output=usual"),
              AllOf(HasSubstr("row 20 is padding"), HasSubstr("it normalises an input")));
  Succeed("--output=usual --epochs=2");
  const std::string flags = "--trainable=head,items,spread --padding_rows=none";
  Succeed(flags);
  Succeed("--epochs=2");
  EXPECT_TRUE(Result() == ResultOf(flags + " --epochs=2"));
  EXPECT_FALSE(Result() == Result("usual"));
}

TEST_F(TrainTest, ABadIdIsFoundInItsLineAndMendingItStartsOver) {
  folder_.Write("clicks.csv", Clicks(100, 1) + "1,400,0\n" + Clicks(100, 2).substr(18));
  ExpectFailure(Train(""),
                "clicks.csv: line 102: id 400 is out of range for table 'items' of 400 "
                "rows, in input row 100");
  folder_.Write("clicks.csv", Clicks(200, 1));
  folder_.Write("held.csv", Clicks(3, 1) + "1,400,0\n");
  const ProcessResult early = Train("--eval=held.csv");
  ExpectFailure(early, "held.csv: line 5: id 400");
  EXPECT_THAT(early.out, Not(HasSubstr("Epoch")));
  Succeed("");
  EXPECT_TRUE(Result() == ResultOf(""));
}

TEST_F(TrainTest, ALossThatIsNotFiniteLeavesTheLastCheckpoint) {
  const std::string flags = "--loss=mse --shuffle=false --checkpoint_steps=4";
  folder_.Write("clicks.csv", Clicks(320, 1) + "1,1,1e30\n");
  ExpectFailure(Train(flags), "step 11: the loss is not finite; the last checkpoint is at step 8");
  EXPECT_EQ(Result(), "no modelno data");
  folder_.Write("clicks.csv", Clicks(64, 1));
  ExpectFailure(Train(flags + " --allow_changes"), "ends before batch 8");
  folder_.Write("clicks.csv", Clicks(320, 1) + "1,1,1\n");
  EXPECT_THAT(Succeed(flags + " --allow_changes"), HasSubstr("at step 8"));
  EXPECT_TRUE(Result() == ResultOf(flags));
}

TEST_F(TrainTest, AModelOfOneBatchSizeLeavesOutTheShortBatch) {
  WriteModel(folder_.path(), "m (int64[3] item) => (y) { r = Gather(t, item) y = Sigmoid(r) }",
             {{"t", Weights({kIds, 1}, 1)}});
  ExpectRefusal("", "exported for a batch size of 3");
  const ProcessResult result = Train("--batch_size=3 --stats=stats.json");
  EXPECT_THAT(result.err, HasSubstr("warning: the model takes only batches of 3 rows"));
  EXPECT_EQ(ReadStats(folder_.PathOf("stats.json")).value().rows(), 639);
}

// The folder is what an earlier build left of this run when it was killed in the first epoch.
TEST_F(TrainTest, ResumesFromAStoredCheckpoint) {
  folder_.Write("clicks.csv", Clicks(24, 1));
  const std::string flags = "--batch_size=4 --epochs=2 --checkpoint_steps=4 --eval=clicks.csv";
  std::filesystem::copy("tools/train/testdata/version_1", folder_.PathOf("out"),
                        std::filesystem::copy_options::recursive);
  const auto last_loss = [](const std::string& out) {
    return std::stod(out.substr(out.rfind("log loss") + 8));
  };
  ExpectFailure(Train(flags + " --weight_decay=0.1"), "--weight_decay='0', not '0.1'");
  const std::string resumed = Succeed(flags);
  EXPECT_THAT(resumed, HasSubstr("Resuming: the checkpoint is at step 4"));
  EXPECT_NEAR(last_loss(resumed), last_loss(Succeed(flags + " --output=straight")), 3e-6);

  const std::string record = "out/checkpoint/run.txtpb";
  folder_.Write(record, absl::StrReplaceAll(ReadFile(folder_.PathOf(record)).value(),
                                            {{"version: 1", "version: 2 novelty: 1"}}));
  ExpectRefusal(flags, "has format 2, not 1");
}

}  // namespace
}  // namespace larder
