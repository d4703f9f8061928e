// Checkpoints and generations under kill -9 and on a full disk. Only child processes open the
// stores, and they fail by CHECK.

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "absl/log/check.h"
#include "base/status.h"
#include "base/testing/child_process.h"
#include "gtest/gtest.h"
#include "ps/embeddings.h"
#include "ps/store/import.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/store/update.h"
#include "ps/store/valkey/backend.h"
#include "ps/testing/changes.h"
#include "ps/testing/plain_table.h"
#include "ps/testing/rig.h"
#include "ps/testing/valkey_server.h"

namespace larder::ps {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kNoMounts = 77;
const Optimizer kAdam = Optimizer::Adam(0.01);

// What children tell their parent and the next child.
struct Board {
  static Board& Shared() {
    return *new (mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                      -1, 0)) Board;
  }

  std::atomic<int64_t> begun = 0;
  std::atomic<int64_t> acknowledged = 0;
};

// Kills `body` at a random moment within `span`, and returns how it ended.
int KillWithin(Clock::duration span, std::mt19937_64& random, const std::function<void()>& body) {
  const pid_t child = Spawn(body);
  std::this_thread::sleep_for(Clock::duration(random() % span.count()));
  kill(child, SIGKILL);
  return Wait(child);
}

// Two tables behind a cache that is too small for them. A step depends only on its number.
class Training {
 public:
  explicit Training(const std::string& folder)
      : store_(OpenRocksDbTables(folder, {.tables = {{Schema(0)}, {Schema(1)}}}).value()),
        embeddings_(
            Embeddings::OpenToWrite(*rig_.cache, store_,
                                    {{UnknownIds::Action::kZeros}, {UnknownIds::Action::kZeros}})
                .value()) {}

  int64_t steps() const { return embeddings_->table(1).steps(); }
  bool has_checkpoint() const { return store_->has_checkpoint(); }

  absl::Status Step() {
    for (const size_t i : {0, 1}) {
      if (embeddings_->table(i).steps() > steps()) continue;  // A failed step got this far.
      const auto [ids, gradients] = Batch(steps(), i);
      LARDER_RETURN_IF_ERROR(embeddings_->table(i).ApplyGradients(ids, gradients, kAdam));
    }
    return absl::OkStatus();
  }

  absl::Status Flush() { return embeddings_->Flush(); }
  absl::Status Checkpoint() { return embeddings_->Checkpoint(std::to_string(steps())); }

  void Restore() {
    const std::string blob = embeddings_->Restore().value();
    CHECK_EQ(blob, std::to_string(steps()));
  }

  // Whether the store holds exactly the rows and state of the steps so far.
  bool StoreIsExact() const {
    for (const size_t i : {0, 1}) {
      PlainTable plain{Schema(i)};
      for (int64_t step = 0; step < steps(); ++step) {
        const auto [ids, gradients] = Batch(step, i);
        plain.ApplyGradients(ids, gradients, kAdam);
      }
      if (embeddings_->table(i).steps() != steps() ||
          ScanRecords(*store_->tables()[i]).value() != plain.records)
        return false;
    }
    return true;
  }

 private:
  static TableSchema Schema(size_t i) {
    return {.name = std::to_string(i), .rows = 200, .width = 4, .keyed = i == 1, .state_width = 8};
  }

  static std::pair<std::vector<int64_t>, std::vector<float>> Batch(int64_t step, size_t table) {
    std::minstd_rand random(2 * step + table + 1);
    std::vector<int64_t> ids(12);
    std::vector<float> gradients(4 * ids.size());
    for (int64_t& id : ids) id = static_cast<int64_t>(random() % 200);
    for (float& gradient : gradients) gradient = static_cast<float>(random() % 100) - 50;
    return {ids, gradients};
  }

  const Rig rig_{"cpu", "4KiB"};
  const std::shared_ptr<WritableTables> store_;
  const std::unique_ptr<Embeddings> embeddings_;
};

// Each round has two checkpoints, and a flush that a restore undoes.
void Train(const std::string& folder, Board& board, int64_t rounds) {
  Training training(folder);
  if (training.has_checkpoint()) training.Restore();
  for (int64_t i = 0; i < 2 * rounds; ++i) {
    for (int step = 0; step < 3 && training.has_checkpoint(); ++step) CHECK_OK(training.Step());
    board.begun = training.steps();
    CHECK_OK(training.Checkpoint());
    board.acknowledged = training.steps();
    if (i % 2 == 0) continue;
    CHECK_OK(training.Step());
    CHECK_OK(training.Flush());
    training.Restore();
  }
}

void KillTraining(int kills, uint64_t seed) {
  const TempFolder folder;
  Board& board = Board::Shared();
  const Clock::time_point start = Clock::now();
  CHECK_EQ(Wait(Spawn([&] { Train(folder.path(), board, 1); })), 0);
  const Clock::duration span = Clock::now() - start;
  const int64_t first = board.acknowledged;

  const auto verify = [&] {
    Training training(folder.path());
    CHECK_GE(training.steps(), board.acknowledged.load());
    training.Restore();
    CHECK(training.steps() == board.acknowledged || training.steps() == board.begun);
    CHECK(training.StoreIsExact());
    board.acknowledged = training.steps();
  };
  std::mt19937_64 random(seed);
  for (int kill = 0; kill < kills; ++kill) {
    // The machine may have become slower since the span was measured.
    const int stretch = board.acknowledged > first ? 1 : 1 + kill;
    CHECK_EQ(KillWithin(span * stretch, random, [&] { Train(folder.path(), board, 1'000'000); }),
             -SIGKILL);
    CHECK_EQ(Wait(Spawn(verify)), 0) << "after kill " << kill;
  }
  CHECK_GT(board.acknowledged.load(), first);
}

// Several at once, since each mostly waits for the disk.
TEST(Crash, LosesNoAcknowledgedCheckpointAndShowsNoHalfOfOne) {
  constexpr int kKills = 100;
  constexpr int kTrainings = 5;
  std::vector<pid_t> trainings;
  for (int i = 0; i < kTrainings; ++i)
    trainings.push_back(Spawn([&] { KillTraining(kKills / kTrainings, i); }));
  for (const pid_t training : trainings) EXPECT_EQ(Wait(training), 0);
}

// A keyed table that goes through imports, updates and compactions. A generation's fingerprint is
// its step, which alone decides its rows.
class Publishing {
 public:
  explicit Publishing(const std::string& uri)
      : store_(Store::Open(uri, {RocksDbBackend(), ValkeyBackend()},
                           {.create = true, .timeout = std::chrono::seconds(60)})
                   .value()) {}

  // Publishes the next step, and drops the older ones.
  void Advance(Board& board) const {
    const std::vector<Generation> old = Published();
    const int64_t step = old.empty() ? 0 : StepOf(old.back()) + 1;
    const std::string name = std::to_string(step);
    if (step % 12 == 0) {
      CHECK_OK(Import(store_, {.fingerprint = name}, {SourceOf(schema_, {RowsAt(step)})}).status());
    } else {
      if (step % 12 == 7 || step % 12 == 9) CHECK_OK(Compact(store_, "default", 0).status());
      CHECK_OK(Update(store_, {.parent = Published().back().number,
                               .fingerprint = name,
                               .tables = {ChangesOf(schema_.name, UpsertsOf(step), {step - 1})}})
                   .status());
    }
    board.acknowledged = step;
    for (const Generation& generation : old) CHECK_OK(store_.Drop("default", generation.number));
  }

  void Verify(const Board& board) const {
    const std::vector<Generation> published = Published();
    CHECK(!published.empty());
    CHECK_GE(StepOf(published.back()), board.acknowledged.load());
    for (const Generation& generation : published) {
      const auto tables = store_.OpenTables(generation).value();
      CHECK(ScanRecords(*tables[0]).value() == RowsAt(StepOf(generation)));
    }
  }

  void DropPublished() const {
    for (const Generation& each : Published()) CHECK_OK(store_.Drop("default", each.number));
  }

 private:
  static int64_t StepOf(const Generation& generation) {
    return std::stoll(generation.spec.fingerprint);
  }

  std::vector<Generation> Published() const {
    std::vector<Generation> generations = store_.List("default").value();
    for (const Generation& generation : generations) CHECK_OK(generation.damage);
    std::erase_if(generations, [](const Generation& each) { return !each.published; });
    return generations;
  }

  // Each step also adds its own number as an id, and deletes the last step's.
  Records UpsertsOf(int64_t step) const {
    Records upserts = RandomRecords(schema_, step);
    upserts[step] = upserts.begin()->second;
    return upserts;
  }

  Records RowsAt(int64_t step) const {
    Records rows;
    for (int64_t earlier = step; earlier >= 0; --earlier) rows.merge(UpsertsOf(earlier));
    for (int64_t earlier = 0; earlier < step; ++earlier) rows.erase(earlier);
    return rows;
  }

  const TableSchema schema_{.name = "items", .rows = 20, .width = 16, .keyed = true};
  const Store store_;
};

// Ends with one more step, which clears what the kills left, and then drops what is published.
void KillPublishing(const std::string& uri, const std::function<void()>& after_kill) {
  Board& board = Board::Shared();
  const auto advance = [&](int64_t steps) {
    const Publishing publishing(uri);
    for (int64_t i = 0; i < steps; ++i) publishing.Advance(board);
  };
  const Clock::time_point start = Clock::now();
  ASSERT_EQ(Wait(Spawn([&] { advance(2); })), 0);
  const Clock::duration span = Clock::now() - start;
  std::mt19937_64 random(1);
  // However fast the machine is, the kills meet every kind of step.
  for (int kill = 0; kill < 30 || board.acknowledged < 14; ++kill) {
    ASSERT_EQ(KillWithin(span * (1 + kill / 30), random, [&] { advance(1'000'000); }), -SIGKILL);
    after_kill();
    ASSERT_EQ(Wait(Spawn([&] { Publishing(uri).Verify(board); })), 0) << "after kill " << kill;
  }
  ASSERT_EQ(Wait(Spawn([&] {
              advance(1);
              Publishing(uri).DropPublished();
            })),
            0);
}

TEST(Crash, PublishesWhollyOrNotAtAllInRocksDb) {
  const TempFolder folder;
  KillPublishing("rocksdb:" + folder.path(), [] {});
  for (const auto& entry : std::filesystem::directory_iterator(folder.PathOf("default")))
    EXPECT_FALSE(entry.is_directory()) << entry.path();
}

TEST(Crash, PublishesWhollyOrNotAtAllInValkey) {
  const ValkeyServer server;
  KillPublishing(server.uri(), [&] {
    // In place of waiting for the dead writer's lease to lapse.
    server.Ask({"CLIENT", "KILL", "TYPE", "normal"});
    server.Ask({"HDEL", "larder:catalog", "writer:default"});
  });
  EXPECT_EQ(server.Ask({"KEYS", "*"}), std::vector<std::string>{"larder:catalog"});
  EXPECT_EQ(server.Ask({"HKEYS", "larder:catalog"}), std::vector<std::string>{"last:default"});
}

// Puts a file system of 2 MiB on `folder`, for this process alone.
void MountSmallDisk(const std::string& folder) {
  const uid_t user = getuid();
  const gid_t group = getgid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) _exit(kNoMounts);
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << "0 " << user << " 1";
  std::ofstream("/proc/self/gid_map") << "0 " << group << " 1";
  if (mount("small", folder.c_str(), "tmpfs", 0, "size=2m") != 0) _exit(kNoMounts);
}

// Leaves `free_pages` of the disk.
void FillDisk(const std::string& path, int free_pages) {
  const FileDescriptor fd(open(path.c_str(), O_WRONLY | O_CREAT, 0600));
  const std::string page(4096, 'x');
  off_t size = 0;
  while (write(fd.get(), page.data(), page.size()) == std::ssize(page)) size += std::ssize(page);
  PCHECK(ftruncate(fd.get(), size - free_pages * std::ssize(page)) == 0);
}

// With more room left each time, the disk fills up at each stage of a checkpoint in turn.
void CheckpointOnAFullDisk(const TempFolder& disk) {
  const std::string ballast = disk.PathOf("ballast");
  std::optional<Training> training(disk.PathOf("tables"));
  int failures = 0;
  for (int free_pages = 0; free_pages < 24; ++free_pages) {
    CHECK_OK(training->Step());
    CHECK_OK(training->Checkpoint());
    const int64_t last = training->steps();
    CHECK_OK(training->Step());
    FillDisk(ballast, free_pages / 3);
    const absl::Status status = training->Checkpoint();
    CHECK(status.ok() || absl::IsResourceExhausted(status)) << status;
    failures += status.ok() ? 0 : 1;
    // Afterwards the same process tries again, or goes back, or another goes back.
    const bool retry = free_pages % 3 == 0;
    if (free_pages % 3 == 2) training.reset();
    PCHECK(unlink(ballast.c_str()) == 0);
    if (!training) training.emplace(disk.PathOf("tables"));
    if (retry) CHECK_OK(training->Checkpoint());
    training->Restore();
    CHECK_EQ(training->steps(), status.ok() || retry ? last + 1 : last);
    CHECK(training->StoreIsExact());
  }
  CHECK_GE(failures, 6);
}

void ImportOnAFullDisk(const TempFolder& disk) {
  const Store store =
      Store::Open("rocksdb:" + disk.PathOf("store"), {RocksDbBackend()}, {.create = true}).value();
  const Generation live = Import(store, {}, {PatternStore(100, 4)}).value();
  const absl::Status status = Import(store, {}, {PatternStore(20'000, 64)}).status();
  CHECK(absl::IsResourceExhausted(status)) << status;
  CHECK(store.List().value() == std::vector{live});
  FillDisk(disk.PathOf("ballast"), 0);
  CHECK_OK(ScanRecords(*store.OpenTables(live).value().front()).status());
  CHECK(absl::IsResourceExhausted(Update(store, {}).status()));
  CHECK_OK(store.Drop("default", live.number));
}

TEST(FullDisk, IsAnErrorThatLosesNothing) {
  const TempFolder disk;
  const int result = Wait(Spawn([&] {
    MountSmallDisk(disk.path());
    CheckpointOnAFullDisk(disk);
    ImportOnAFullDisk(disk);
  }));
  if (result == kNoMounts)
    GTEST_SKIP() << "this system does not let a process mount a disk of its own";
  EXPECT_EQ(result, 0);
}

}  // namespace
}  // namespace larder::ps
