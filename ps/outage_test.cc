// A row cache over a Valkey store whose server dies or freezes.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/row_cache.h"
#include "ps/store/import.h"
#include "ps/store/store.h"
#include "ps/store/valkey/backend.h"
#include "ps/testing/rig.h"
#include "ps/testing/valkey_server.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::std::chrono::milliseconds;
using ::std::chrono::seconds;
using ::testing::HasSubstr;
using Clock = std::chrono::steady_clock;

constexpr int64_t kRows = 16'000;
// The table is stored in 16 chunks.
constexpr int64_t kRowsPerChunk = kRows / 16;
constexpr int64_t kCachedRows = 20;
// A test with this timeout would itself time out if it waited for the store.
constexpr seconds kNever(3000);

class Outage : public ::testing::Test {
 protected:
  // Imports a table, opens it with these options, and caches its first rows.
  void Open(const std::string& uri, const StoreOptions& options) {
    const Store writer = Store::Open(uri, {ValkeyBackend()}, {.timeout = seconds(60)}).value();
    const Generation generation = Import(writer, {}, {PatternStore(kRows, 4)}).value();
    store_ = std::make_unique<Store>(Store::Open(uri, {ValkeyBackend()}, options).value());
    rows_ = store_->OpenTables(generation).value().front();
    table_ = rig_.Add(rows_);
    ExpectCachedRows();
  }

  void ExpectCachedRows() {
    const std::vector<int64_t> ids = IdRange(0, kCachedRows);
    EXPECT_THAT(rig_.Gather(*table_, ids), IsOkAndHolds(PatternRows(ids, 4)));
  }

  // Looks up a row of the chunk that has not been looked up before.
  absl::Status Miss(int64_t chunk = 0) {
    const int64_t id = chunk * kRowsPerChunk + next_row_++;
    LARDER_ASSIGN_OR_RETURN(const std::vector<float> row, rig_.Gather(*table_, {id}));
    return row == PatternRows({id}, 4) ? absl::OkStatus() : absl::InternalError("a wrong row");
  }

  void ExpectRecovery() {
    absl::Status status = Miss();
    for (int i = 0; i < 600 && absl::IsUnavailable(status); ++i, status = Miss())
      std::this_thread::sleep_for(milliseconds(100));
    LARDER_EXPECT_OK(status);
  }

  // Twelve callers in a queue, each with a prefetch, would take at least twelve timeouts if each
  // waited for the server.
  void ExpectQueueToFailTogether(Clock::duration timeout) {
    const Clock::time_point start = Clock::now();
    for (int64_t chunk = 0; chunk < 12; ++chunk) {
      rig_.cache->Prefetch({{table_.get(), {chunk * kRowsPerChunk + next_row_}}});
      EXPECT_THAT(Miss(chunk), StatusIs(StatusCode::kUnavailable));
      ExpectCachedRows();
    }
    EXPECT_LT(Clock::now() - start, 2.5 * timeout);
  }

  const std::vector<std::string> durable_ = {"--appendonly", "yes", "--appendfsync", "always"};
  const Rig rig_{"cpu", "32000"};
  std::unique_ptr<Store> store_;
  std::shared_ptr<RowStore> rows_;
  std::unique_ptr<Table> table_;
  std::atomic<int64_t> next_row_ = kCachedRows;
};

TEST_F(Outage, CostsAQueueOfCallersOneTimeout) {
  ValkeyServer server(durable_);
  Open(server.uri(), {.timeout = seconds(2)});
  server.Freeze();
  ExpectQueueToFailTogether(seconds(2));
  EXPECT_THAT(Miss(), StatusIs(StatusCode::kUnavailable,
                               HasSubstr("no answer in time; reads fail at once")));
  server.Thaw();
  ExpectRecovery();
  server.Kill();
  ExpectQueueToFailTogether(seconds(2));
  server.Restart();
  ExpectRecovery();
}

TEST_F(Outage, CostsOneTimeoutEvenIfEveryShardIsFrozen) {
  ValkeyCluster cluster;
  Open(cluster.uri(), {.timeout = seconds(3)});
  for (int shard = 0; shard < ValkeyCluster::kShards; ++shard) {
    cluster.replica(shard).Freeze();
    cluster.primary(shard).Freeze();
  }
  ExpectQueueToFailTogether(seconds(3));
}

TEST_F(Outage, DoesNotHoldUpCachedRowsWhileAMissAndAPrefetchHang) {
  const ValkeyServer server;
  Open(server.uri(), {.timeout = kNever});
  server.Freeze();
  rig_.cache->Prefetch({{table_.get(), IdRange(kCachedRows, 2 * kCachedRows)}});
  const std::jthread behind_prefetch([&] { LARDER_EXPECT_OK(Miss(0)); });
  const std::jthread by_itself([&] { LARDER_EXPECT_OK(Miss(1)); });
  for (int i = 0; i < 100; ++i, std::this_thread::sleep_for(milliseconds(1))) {
    rig_.cache->Prefetch({{table_.get(), IdRange(0, kCachedRows)}});
    ExpectCachedRows();
  }
  server.Thaw();
  // A prefetch that outlived the server would go on retrying.
  rig_.cache->WaitUntilIdle();
}

TEST_F(Outage, IsOutlivedByAReadThatMayRetry) {
  ValkeyServer server(durable_);
  Open(server.uri(), {.timeout = seconds(60)});
  server.Kill();
  const std::jthread reader([&] { LARDER_EXPECT_OK(Miss()); });
  server.Restart();
}

TEST_F(Outage, FailsFastForReadsButNotForWrites) {
  ValkeyServer server(durable_);
  Open(server.uri(), {.timeout = kNever, .fail_fast = true});
  server.Ask({"CLIENT", "KILL", "TYPE", "normal"});
  LARDER_EXPECT_OK(Miss());

  LARDER_ASSERT_OK_AND_ASSIGN(Draft draft, store_->Begin({.tables = {{"t", 1, 1}}}));
  server.Kill();
  EXPECT_THAT(Miss(), StatusIs(StatusCode::kUnavailable, HasSubstr("Connection refused")));
  EXPECT_THAT(store_->List(), StatusIs(StatusCode::kUnavailable));
  ExpectCachedRows();
  {
    const std::jthread writer([&] {
      float value = 1;
      LARDER_EXPECT_OK(
          draft.tables()->tables()[0]->Write({{0, reinterpret_cast<std::byte*>(&value)}}));
    });
    server.Restart();
  }
  LARDER_EXPECT_OK(draft.Publish());
  ExpectRecovery();
}

TEST_F(Outage, DoesNotHoldUpClosingWhileAProbeHangs) {
  ValkeyServer server;
  Open(server.uri(), {.timeout = kNever, .fail_fast = true});
  server.Kill();
  EXPECT_THAT(Miss(), StatusIs(StatusCode::kUnavailable));
  server.Restart();
  server.Freeze();
  std::this_thread::sleep_for(milliseconds(300));
  const Clock::time_point start = Clock::now();
  table_.reset();
  rows_.reset();
  store_.reset();
  EXPECT_LT(Clock::now() - start, seconds(60));
}

TEST_F(Outage, OfOneShardLeavesTheOthersReadable) {
  ValkeyCluster cluster({"--cluster-require-full-coverage", "no"});
  Open(cluster.uri(), {.timeout = kNever, .fail_fast = true});
  const auto chunks_of = [&](int shard) { return cluster.primary(shard).Ask({"KEYS", "*:0:*"}); };
  int dead = 0;
  while (chunks_of(dead).empty()) ++dead;
  std::vector<bool> lost(16);
  for (const std::string& key : chunks_of(dead))
    lost.at(std::stoi(key.substr(key.rfind(':') + 1))) = true;
  cluster.replica(dead).Kill();
  cluster.primary(dead).Kill();
  for (int pass = 0; pass < 2; ++pass) {
    for (int64_t chunk = 0; chunk < 16; ++chunk)
      EXPECT_THAT(Miss(chunk), StatusIs(lost[chunk] ? StatusCode::kUnavailable : StatusCode::kOk));
    cluster.primary((dead + 1) % ValkeyCluster::kShards)
        .AwaitReply({"CLUSTER", "NODES"}, "master,fail ");
  }
}

TEST_F(Outage, EndsWhenAReplicaIsPromoted) {
  ValkeyServer primary;
  const ValkeyServer replica;
  replica.Follow(primary);
  Open(primary.uri() + "," + replica.address(), {.timeout = kNever, .fail_fast = true});
  primary.Kill();
  EXPECT_THAT(Miss(), StatusIs(StatusCode::kUnavailable));
  replica.Ask({"REPLICAOF", "NO", "ONE"});
  ExpectRecovery();
}

}  // namespace
}  // namespace larder::ps
