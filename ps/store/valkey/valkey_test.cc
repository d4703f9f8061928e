// What is particular to Valkey. The contract suites in ps/store cover the rest.

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/import.h"
#include "ps/store/store.h"
#include "ps/store/update.h"
#include "ps/store/valkey/backend.h"
#include "ps/store/valkey/slot_map.h"
#include "ps/testing/changes.h"
#include "ps/testing/records.h"
#include "ps/testing/valkey_server.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::std::chrono::milliseconds;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using valkey::Address;

const TableSchema kSchema{.name = "items", .rows = 500, .width = 8, .keyed = true};
// In chunks of 32 rows, and a last one of 20.
const TableSchema kDense{.name = "users", .rows = 500, .width = 3};

absl::StatusOr<Store> Open(const std::string& uri, milliseconds timeout = milliseconds(60'000)) {
  return Store::Open(uri, {ValkeyBackend()}, {.timeout = timeout});
}

absl::StatusOr<Generation> Publish(const Store& store, const TableSchema& schema = kSchema) {
  LARDER_ASSIGN_OR_RETURN(Draft draft, store.Begin({.tables = {schema}}));
  LARDER_RETURN_IF_ERROR(WriteRecords(*draft.tables()->tables()[0], RandomRecords(schema, 1)));
  LARDER_RETURN_IF_ERROR(draft.Publish());
  return draft.generation();
}

// The table that Publish wrote, through a client with this timeout.
std::shared_ptr<RowStore> PublishAndOpen(const std::string& uri, milliseconds timeout) {
  const Generation generation = Publish(Open(uri).value()).value();
  return Open(uri, timeout).value().OpenTables(generation).value().front();
}

// Imports the same rows as Publish writes, which puts a dense table in chunks.
std::shared_ptr<RowStore> ImportAndOpen(const Store& store, const TableSchema& schema = kDense) {
  const auto source = RecordsInMemory(schema, RandomRecords(schema, 1));
  return store.OpenTables(Import(store, {}, {source}).value()).value().front();
}

// A failure to read, or Internal if the rows are wrong.
absl::Status ReadAll(RowStore& table) {
  const Records records = RandomRecords(table.schema(), 1);
  LARDER_ASSIGN_OR_RETURN(const Records read, ReadRecords(table, IdsOf(records)));
  return read == records ? absl::OkStatus() : absl::InternalError("wrong rows");
}

// Opens the store as a new user, who may run all commands but those that `rule` takes away.
Store OpenAsUser(const ValkeyServer& server, std::string_view rule, milliseconds timeout) {
  server.Ask({"ACL", "SETUSER", "ann", "reset", "on", ">hers", "~larder:*", "+@all", rule});
  setenv("LARDER_STORE_USER", "ann", 1);
  setenv("LARDER_STORE_PASSWORD", "hers", 1);
  Store store = Open(server.uri(), timeout).value();
  unsetenv("LARDER_STORE_USER");
  unsetenv("LARDER_STORE_PASSWORD");
  return store;
}

TEST(Valkey, ReadsAddressesAndRedirections) {
  EXPECT_THAT(Address::Parse("a.b"), IsOkAndHolds(Address{"a.b", 6379}));
  EXPECT_THAT(Address::Parse("[::1]:7"), IsOkAndHolds(Address{"::1", 7}));
  for (const char* bad : {"", ":1", "a:", "a:0", "a:65536", "a:1/2", "a/b"})
    EXPECT_THAT(Address::Parse(bad), StatusIs(StatusCode::kInvalidArgument)) << bad;
  const Address from{"here", 1};
  EXPECT_EQ(valkey::Redirect::Parse("MOVED 3 :8", from).value().address, (Address{"here", 8}));
  EXPECT_EQ(valkey::Redirect::Parse("ASK 3 ::1:8", from).value().address, (Address{"::1", 8}));
  EXPECT_FALSE(valkey::Redirect::Parse("ERR a:1", from));
  EXPECT_EQ(valkey::KeyChecksum("6789", valkey::KeyChecksum("12345")), 0x31C3);
  EXPECT_EQ(valkey::SlotOf("123456789"), 0x31C3);  // The check value of CRC-16/XMODEM.
}

TEST(Valkey, TakesThePasswordFromTheEnvironmentAndNeverRepeatsIt) {
  const ValkeyServer server(
      {"--requirepass", "secret", "--user", "ann", "on", ">hers", "~*", "+@all"});
  EXPECT_THAT(Open(server.uri()),
              StatusIs(StatusCode::kUnauthenticated, HasSubstr("LARDER_STORE_PASSWORD")));
  setenv("LARDER_STORE_PASSWORD", "hers", 1);
  EXPECT_THAT(Open(server.uri()), StatusIs(StatusCode::kUnauthenticated, Not(HasSubstr("hers"))));
  setenv("LARDER_STORE_USER", "ann", 1);
  LARDER_EXPECT_OK(Open(server.uri()));
  unsetenv("LARDER_STORE_USER");
  setenv("LARDER_STORE_PASSWORD", "secret", 1);
  LARDER_EXPECT_OK(Publish(Open(absl::StrCat("redis://127.0.0.1:", server.port())).value()));
  unsetenv("LARDER_STORE_PASSWORD");
}

TEST(Valkey, KeepsFormatOne) {
  const ValkeyServer server;
  const TableSchema schema{.name = "t", .rows = 1000, .width = 1};
  LARDER_ASSERT_OK_AND_ASSIGN(const Draft draft,
                              Open(server.uri()).value().Begin({.tables = {schema}}));
  LARDER_ASSERT_OK(WriteRecords(*draft.tables()->tables()[0], {{258, "abcd"}}));
  const std::string bucket =
      absl::StrCat("larder:default/1:", absl::Hex(draft.generation().stamp), ":0:13");
  EXPECT_THAT(server.Ask({"HGETALL", bucket}),
              ElementsAre("=", std::string("\2\1\0\0\0\0\0\0", 8), "abcd"));
  EXPECT_THAT(server.Ask({"HGET", "larder:catalog", "generation:default/1"}),
              ElementsAre(HasSubstr("note\tstore.buckets.0\t16\n")));
}

TEST(Valkey, ReadsAnyIdsFromChunks) {
  const ValkeyServer server;
  const Store store = Open(server.uri()).value();
  std::mt19937_64 random(1);
  // Chunks of one row; chunks that the 16 keys bound, or the size; and rows larger than a chunk.
  for (const TableSchema& schema :
       std::vector<TableSchema>{{"t", 3, 1, DType::kFloat16},
                                {"t", 500, 3, DType::kFloat32, /*keyed=*/false, /*state_width=*/1},
                                {"t", 300, 4000},
                                {"t", 2, 70'000}}) {
    SCOPED_TRACE(schema.ToString());
    const Records records = RandomRecords(schema, 1);
    const auto table = ImportAndOpen(store, schema);
    EXPECT_THAT(ScanRecords(*table), IsOkAndHolds(records));
    for (int call = 0; call < 10; ++call) {
      // Runs that repeat ids, cross chunks, and start or end outside the table.
      std::vector<int64_t> ids;
      Records expected;
      for (int run = 0; run < call; ++run) {
        const int64_t first = static_cast<int64_t>(random() % (schema.rows + 4)) - 2;
        for (int64_t id = first, end = first + 1 + random() % 40; id < end; ++id) {
          ids.push_back(id);
          if (schema.Admits(id)) expected[id] = records.at(id);
        }
      }
      EXPECT_THAT(ReadRecords(*table, ids), IsOkAndHolds(expected));
    }
  }
}

TEST(Valkey, ReportsALostChunk) {
  const ValkeyServer server;
  const Store store = Open(server.uri()).value();
  const auto table = ImportAndOpen(store);
  const auto key = [&](const char* pattern) { return server.Ask({"KEYS", pattern}).at(0); };
  const auto lost = StatusIs(StatusCode::kDataLoss, HasSubstr("evicted"));
  server.Ask({"DEL", key("*:0:3")});
  server.Ask({"SET", key("*:0:15"), "cut short"});
  EXPECT_THAT(ReadRecords(*table, {96}), lost);
  EXPECT_THAT(ReadRecords(*table, {480}), lost);
  EXPECT_THAT(ScanRecords(*table), lost);
  LARDER_EXPECT_OK(ReadRecords(*table, {95, 128, 479}));
  LARDER_ASSERT_OK(store.Drop("default", 1));
  EXPECT_THAT(ReadRecords(*table, {0}), StatusIs(StatusCode::kUnavailable));

  const auto lose_a_chunk = [&](int64_t /*rows*/) {
    server.Ask({"DEL", key("*:0:3")});
    return absl::OkStatus();
  };
  EXPECT_THAT(Import(store, {}, {RecordsInMemory(kDense, RandomRecords(kDense, 1))}, lose_a_chunk),
              lost);
  EXPECT_THAT(server.Ask({"KEYS", "*"}), ElementsAre("larder:catalog"));
}

TEST(Valkey, ImportsADenseTableOnlyIfEachIdComesOnceAndInOrder) {
  const ValkeyServer server;
  const Store store = Open(server.uri()).value();
  const auto import = [&](const std::vector<int64_t>& ids) {
    std::vector<Records> blocks;
    for (const int64_t id : ids) blocks.push_back({{id, "abcd"}});
    return Import(store, {}, {SourceOf({.name = "t", .rows = 40, .width = 1}, blocks)});
  };
  EXPECT_THAT(import({0, 1, 1}),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("1 comes twice")));
  EXPECT_THAT(import({0, 2}), StatusIs(StatusCode::kFailedPrecondition, HasSubstr("1 is due")));
  EXPECT_THAT(import({0, 1, 2, 3}), StatusIs(StatusCode::kFailedPrecondition, HasSubstr("only 4")));
  EXPECT_THAT(import({0, 40}), StatusIs(StatusCode::kOutOfRange));
  EXPECT_THAT(server.Ask({"KEYS", "*"}), ElementsAre("larder:catalog"));
}

TEST(Valkey, UsesFormatTwoOnlyForChunks) {
  const ValkeyServer server;
  const Store store = Open(server.uri()).value();
  const Records records = RandomRecords(kDense, 1);
  EXPECT_EQ(Publish(store, kDense).value().format, 1);
  EXPECT_EQ(Update(store, {}).value().format, 1);
  const Generation compacted = Compact(store, "default", 0).value();
  EXPECT_EQ(compacted.format, 2);
  EXPECT_THAT(ScanRecords(*store.OpenTables(compacted).value().front()), IsOkAndHolds(records));
  // A draft that starts from that generation's spec does not inherit its layout.
  const Draft draft = store.Begin(compacted.spec).value();
  EXPECT_EQ(draft.generation().format, 1);
  LARDER_EXPECT_OK(WriteRecords(*draft.tables()->tables()[0], {*records.rbegin()}));
}

TEST(Valkey, TellsLostRowsFromUnknownIds) {
  const ValkeyServer server;
  const auto table = PublishAndOpen(server.uri(), milliseconds(60'000));
  server.Ask({"DEL", server.Ask({"KEYS", "*:0:3"}).at(0)});
  EXPECT_THAT(ReadAll(*table), StatusIs(StatusCode::kDataLoss, HasSubstr("evicted")));
  EXPECT_THAT(ScanRecords(*table), StatusIs(StatusCode::kDataLoss));
  // The same name in a store that was filled again is another generation.
  server.Ask({"FLUSHALL"});
  EXPECT_EQ(Publish(Open(server.uri()).value()).value().number, 1);
  EXPECT_THAT(ReadAll(*table), StatusIs(StatusCode::kDataLoss));
}

TEST(Valkey, LetsNoOlderRowShowThroughALayerThatLostItsOwn) {
  const ValkeyServer server;
  const Store store = Open(server.uri()).value();
  LARDER_ASSERT_OK(Publish(store));
  const int64_t id = RandomRecords(kSchema, 1).begin()->first;
  const std::string field(reinterpret_cast<const char*>(&id), sizeof(id));
  // An eviction, a restart that loses the last writes, and a stray command.
  for (const std::string_view loss : {"bucket", "tail", "row"}) {
    const Generation child =
        Update(store, {.parent = 1, .tables = {ChangesOf("items", {}, {id})}}).value();
    const auto table = store.OpenTables(child).value().front();
    EXPECT_THAT(ReadRecords(*table, {id}), IsOkAndHolds(IsEmpty()));
    for (const std::string& key : server.Ask({"KEYS", "larder:" + child.name() + ":*"})) {
      server.Ask({"HDEL", key, field});
      if (loss == "tail") server.Ask({"HSET", key, "=", ""});
      if (loss == "bucket") server.Ask({"DEL", key});
    }
    EXPECT_THAT(ReadRecords(*table, {id}), StatusIs(StatusCode::kDataLoss)) << loss;
    EXPECT_THAT(Compact(store, "default", child.number), StatusIs(StatusCode::kDataLoss)) << loss;
    LARDER_ASSERT_OK(store.Drop("default", child.number));
  }
}

TEST(Valkey, TellsGenerationsFromOthersThatTookTheirNumbers) {
  const ValkeyServer server;
  const Store reader = Open(server.uri()).value();
  std::vector<Generation> children;
  for (int round = 0; round < 2; ++round) {
    server.Ask({"FLUSHALL"});
    const Store writer = Open(server.uri()).value();
    const Generation parent = Publish(writer).value();
    children.push_back(Update(writer, {.tables = {ChangesOf("items", {}, {7})}}).value());
    EXPECT_THAT(reader.List("default"), IsOkAndHolds(ElementsAre(parent, children.back())));
  }
  EXPECT_THAT(ChangedIds(reader, children[0], children[1], 100),
              IsOkAndHolds(ElementsAre(std::nullopt)));
  EXPECT_THAT(reader.OpenTables(children[0]), StatusIs(StatusCode::kNotFound));
}

TEST(Valkey, ReportsAFullServerAndDropsFromIt) {
  const ValkeyServer server;
  const Store store = Open(server.uri()).value();
  const auto table = store.OpenTables(Publish(store).value()).value().front();
  server.Ask({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_THAT(Publish(store), StatusIs(StatusCode::kResourceExhausted));
  LARDER_EXPECT_OK(ReadAll(*table));
  LARDER_EXPECT_OK(store.Pin("default", 1));
  LARDER_EXPECT_OK(store.Unpin("default"));
  LARDER_EXPECT_OK(store.Drop("default", 1));
  EXPECT_THAT(server.Ask({"KEYS", "*"}), ElementsAre("larder:catalog"));
}

TEST(Valkey, WritesNoGenerationToAServerThatEvictsKeys) {
  const ValkeyServer server({"--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru"});
  const Store store = OpenAsUser(server, "-@admin", milliseconds(60'000));
  LARDER_ASSERT_OK(Publish(store));
  LARDER_ASSERT_OK(Update(store, {}));
  const auto refused = StatusIs(StatusCode::kFailedPrecondition, HasSubstr("allkeys-lru"));
  {
    LARDER_ASSERT_OK_AND_ASSIGN(Draft draft, store.Begin({}));
    server.Ask({"CONFIG", "SET", "maxmemory-policy", "allkeys-lru"});
    EXPECT_THAT(draft.Publish(), refused);
    LARDER_ASSERT_OK(draft.Discard());
  }
  EXPECT_THAT(Import(store, {}, {SourceOf(kSchema, {})}), refused);
  EXPECT_THAT(Update(store, {}), refused);
  EXPECT_THAT(Compact(store, "default", 0), refused);
  EXPECT_EQ(store.List().value().size(), 2);
  LARDER_EXPECT_OK(store.Drop("default", 2));
  server.Ask({"CONFIG", "SET", "maxmemory", "0"});
  LARDER_EXPECT_OK(Publish(store));
}

TEST(Valkey, AcknowledgesNoChangeThatAReplicaLacks) {
  const ValkeyServer server;
  const ValkeyServer replica;
  replica.Follow(server);
  const Store patient = OpenAsUser(server, "-@admin", milliseconds(60'000));
  const Store hasty = OpenAsUser(server, "-@admin", milliseconds(1500));
  LARDER_ASSERT_OK(Publish(patient));
  LARDER_ASSERT_OK(Update(patient, {}));
  EXPECT_THAT(replica.Ask({"HGET", "larder:catalog", "generation:default/2"}),
              ElementsAre(HasSubstr("published")));

  replica.Freeze();
  const auto late = [](const char* words) {
    return StatusIs(StatusCode::kUnavailable,
                    AllOf(HasSubstr(words), HasSubstr("did not catch up")));
  };
  EXPECT_THAT(Update(hasty, {}), late("default/3"));
  EXPECT_THAT(hasty.Drop("default", 2), late("it is dropped, but a failover may undo that"));
  EXPECT_THAT(hasty.Unpin("default"), late("the pin is removed"));
  EXPECT_THAT(hasty.Pin("default", 1), late("it is pinned"));
  EXPECT_EQ(patient.List().value().size(), 1);
  replica.Thaw();
  LARDER_ASSERT_OK(patient.Pin("default", 1));
  EXPECT_THAT(replica.Ask({"HGET", "larder:catalog", "pin:default"}), ElementsAre("1"));
}

TEST(Valkey, TellsAWriterWhoMayNotRunInfoWhatToGrant) {
  const ValkeyServer server;
  const Generation generation = Publish(Open(server.uri()).value()).value();
  const Store store = OpenAsUser(server, "-@dangerous", milliseconds(60'000));
  LARDER_EXPECT_OK(ReadAll(*store.OpenTables(generation).value().front()));
  const auto refused = StatusIs(StatusCode::kPermissionDenied, HasSubstr("+info"));
  EXPECT_THAT(Publish(store), refused);
  EXPECT_THAT(store.List(), IsOkAndHolds(ElementsAre(generation)));
  EXPECT_THAT(store.Pin("default", 1), refused);
  server.Ask({"ACL", "SETUSER", "ann", "+info"});
  LARDER_EXPECT_OK(Publish(store));
}

TEST(Valkey, GivesUpOnASilentServerAndComesBackToARestartedOne) {
  ValkeyServer server({"--appendonly", "yes", "--appendfsync", "always"});
  const Generation generation = Publish(Open(server.uri()).value()).value();
  const auto patient = Open(server.uri()).value().OpenTables(generation).value().front();
  const auto hasty =
      Open(server.uri(), milliseconds(900)).value().OpenTables(generation).value().front();
  server.Freeze();
  EXPECT_THAT(ReadAll(*hasty), StatusIs(StatusCode::kUnavailable,
                                        AllOf(HasSubstr("900 ms"), HasSubstr("no answer"))));
  EXPECT_THAT(Open(server.uri(), milliseconds(30)), StatusIs(StatusCode::kUnavailable));
  server.Kill();
  server.Restart();
  LARDER_EXPECT_OK(ReadAll(*patient));
}

TEST(Valkey, HandsALapsedLeaseOnAndFencesItsOldHolder) {
  const ValkeyServer server;
  const Store store = Open(server.uri()).value();
  LARDER_ASSERT_OK_AND_ASSIGN(Draft stale, store.Begin({}));
  server.Ask({"HSET", "larder:catalog", "writer:default", "someone 1"});
  LARDER_EXPECT_OK(Publish(store));
  EXPECT_THAT(stale.Publish(), StatusIs(StatusCode::kAborted, HasSubstr("another writer")));
  EXPECT_FALSE(store.Get("default", 1).value().published);
}

TEST(Valkey, RenewsALease) {
  const ValkeyServer server;
  LARDER_ASSERT_OK_AND_ASSIGN(const Draft draft,
                              Open(server.uri(), milliseconds(1500)).value().Begin({}));
  const auto lease = [&] { return server.Ask({"HGET", "larder:catalog", "writer:default"}); };
  const std::vector<std::string> first = lease();
  for (int i = 0; i < 3000 && lease() == first; ++i) std::this_thread::sleep_for(milliseconds(10));
  EXPECT_GT(lease(), first);
}

TEST(Valkey, FollowsSlotsThatMigrateAndAPrimaryThatIsReplaced) {
  ValkeyCluster cluster;
  const auto table = PublishAndOpen(cluster.uri(), milliseconds(60'000));
  const Store hasty_store = Open(cluster.uri(), milliseconds(600)).value();
  const auto hasty = hasty_store.OpenTables(hasty_store.Get("default", 1).value()).value().front();
  const auto chunked = ImportAndOpen(Open(cluster.uri()).value());
  std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && !::testing::Test::HasFailure()) {
      LARDER_EXPECT_OK(ReadAll(*table));
      LARDER_EXPECT_OK(ReadAll(*chunked));
      std::this_thread::sleep_for(milliseconds(1));
    }
  });
  // Which shards have the buckets is a matter of chance.
  for (const int from : {0, 2}) {
    for (const int slot : cluster.UsedSlots(from))
      cluster.Migrate(slot, from, 1, [&] {
        LARDER_EXPECT_OK(ReadAll(*table));
        LARDER_EXPECT_OK(ReadAll(*chunked));
      });
    EXPECT_THAT(cluster.UsedSlots(from), IsEmpty());
  }
  const auto errors = [&](int shard) {
    return cluster.primary(shard).Ask({"INFO", "errorstats"}).at(0);
  };
  EXPECT_THAT(errors(0) + errors(2),
              AllOf(HasSubstr("errorstat_ASK"), HasSubstr("errorstat_MOVED")));

  // Publishing waits for the replicas, so that they have the rows that moved.
  LARDER_ASSERT_OK(Publish(Open(cluster.uri()).value()));
  cluster.primary(1).Freeze();
  EXPECT_THAT(ReadAll(*hasty), StatusIs(StatusCode::kUnavailable));
  cluster.primary(1).Kill();
  LARDER_EXPECT_OK(ReadAll(*table));
  LARDER_EXPECT_OK(ReadAll(*chunked));
  LARDER_EXPECT_OK(Publish(Open(cluster.uri()).value()));
}

}  // namespace
}  // namespace larder::ps
