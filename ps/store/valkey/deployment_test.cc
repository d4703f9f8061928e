// Valkey as it is deployed: over TLS, with the ACLs of the manual, and through failovers.

#include <chrono>
#include <cstdlib>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/import.h"
#include "ps/store/store.h"
#include "ps/store/update.h"
#include "ps/store/valkey/backend.h"
#include "ps/store/valkey/endpoint.h"
#include "ps/testing/certificates.h"
#include "ps/testing/changes.h"
#include "ps/testing/records.h"
#include "ps/testing/valkey_server.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::std::chrono::seconds;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;
using Variables = std::map<std::string, std::string>;

constexpr char kPassword[] = "open-sesame";
const TableSchema kKeyedTable{.name = "items", .rows = 500, .width = 8, .keyed = true};
const TableSchema kDenseTable{.name = "users", .rows = 500, .width = 300};

// Opens a store while these variables are set. Their names lack the prefix "LARDER_STORE_".
absl::StatusOr<Store> OpenWith(const std::string& uri, const Variables& variables,
                               const StoreOptions& options = {.timeout = seconds(60)}) {
  for (const auto& [name, value] : variables)
    setenv(("LARDER_STORE_" + name).c_str(), value.c_str(), 1);
  absl::StatusOr<Store> store = Store::Open(uri, {ValkeyBackend()}, options);
  for (const auto& [name, value] : variables) unsetenv(("LARDER_STORE_" + name).c_str());
  return store;
}

// Adds a user with the rules of the manual's line "user NAME on >PASSWORD RULE...".
void AddUser(const ValkeyServer& server, std::string_view name) {
  const std::string manual = ReadFile("docs/reference/stores.md").value();
  const std::string start = absl::StrCat("\nuser ", name, " on >PASSWORD ");
  ASSERT_THAT(manual, HasSubstr(start));
  const size_t first = manual.find(start) + start.size();
  const std::string rules = manual.substr(first, manual.find('\n', first) - first);
  const std::string password = absl::StrCat(">", kPassword);
  std::vector<std::string_view> command = {"ACL", "SETUSER", name, "on", password};
  for (const std::string_view rule : absl::StrSplit(rules, ' ')) command.push_back(rule);
  server.Ask(command);
}

void AddUsers(const ValkeyServer& server) {
  AddUser(server, "reader");
  AddUser(server, "writer");
}

// Calls `midway` once, after the first rows have been written.
absl::StatusOr<Generation> ImportTables(const Store& store,
                                        std::function<void()> midway = nullptr) {
  const auto on_progress = [&](int64_t /*rows*/) {
    if (midway) std::exchange(midway, nullptr)();
    return absl::OkStatus();
  };
  return Import(store, {},
                {SourceOf(kKeyedTable, {RandomRecords(kKeyedTable, 1)}),
                 RecordsInMemory(kDenseTable, RandomRecords(kDenseTable, 1))},
                on_progress);
}

// Does all that a writer can do. The newest generation then has a layer, and the imported rows.
void WriteInEveryWay(const Store& store) {
  {
    LARDER_ASSERT_OK_AND_ASSIGN(Draft draft, store.Begin({.tables = {kKeyedTable}}));
    LARDER_ASSERT_OK(WriteRecords(*draft.tables()->tables()[0], RandomRecords(kKeyedTable, 2)));
    LARDER_ASSERT_OK(draft.tables()->Flush("state"));
    EXPECT_THAT(draft.tables()->ReadState(), IsOkAndHolds("state"));
    LARDER_ASSERT_OK(draft.Discard());
  }
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation imported, ImportTables(store));
  LARDER_ASSERT_OK(store.Pin("default", imported.number));
  LARDER_ASSERT_OK(store.Unpin("default"));
  LARDER_ASSERT_OK(Update(store, {}));
  LARDER_ASSERT_OK(Compact(store, "default", 0));
  LARDER_ASSERT_OK(store.Drop("default", imported.number));
  const Records same = {*RandomRecords(kKeyedTable, 1).begin()};
  LARDER_ASSERT_OK(Update(store, {.tables = {ChangesOf("items", same, {})}}));
}

// Does all that a reader can do.
void ExpectImportedRows(const Store& store) {
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Generation> generations, store.List());
  ASSERT_FALSE(generations.empty());
  LARDER_ASSERT_OK_AND_ASSIGN(const auto tables, store.OpenTables(generations.back()));
  ASSERT_THAT(tables, SizeIs(2));
  for (const auto& table : tables) {
    const Records records = RandomRecords(table->schema(), 1);
    EXPECT_THAT(ReadRecords(*table, IdsOf(records)), IsOkAndHolds(records));
    EXPECT_THAT(ScanRecords(*table), IsOkAndHolds(records));
  }
}

class Deployment : public ::testing::Test {
 protected:
  Variables Tls() const {
    return {{"TLS_CA_FILE", tls_.ca_file()},
            {"TLS_CERT_FILE", tls_.certificate_file()},
            {"TLS_KEY_FILE", tls_.key_file()}};
  }
  // The variables of Tls(), with some replaced or added.
  Variables TlsBut(Variables changes) const {
    changes.merge(Tls());
    return changes;
  }
  Store OpenAs(const std::string& user, const std::string& uri,
               const StoreOptions& options = {.timeout = seconds(60)}) const {
    return OpenWith(uri,
                    TlsBut({{"USER", user},
                            {"PASSWORD", kPassword},
                            {"SENTINEL_USER", "finder"},
                            {"SENTINEL_PASSWORD", kPassword}}),
                    options)
        .value();
  }

  const TestCertificates tls_;
};

TEST(Endpoint, ReadsEachKindOfUri) {
  using valkey::Address;
  LARDER_ASSERT_OK_AND_ASSIGN(auto endpoint, valkey::Endpoint::Parse("rediss://a,b:7/"));
  EXPECT_THAT(endpoint.hosts, ElementsAre(Address{"a", 6379}, Address{"b", 7}));
  EXPECT_TRUE(endpoint.access.tls);
  LARDER_ASSERT_OK_AND_ASSIGN(endpoint, valkey::Endpoint::Parse("redis+sentinel://a,b:7/rows"));
  EXPECT_THAT(endpoint.hosts, ElementsAre(Address{"a", 26379}, Address{"b", 7}));
  EXPECT_EQ(endpoint.sentinel_name, "rows");
  EXPECT_FALSE(endpoint.access.tls);
  for (const char* bad : {"valkeys://", "valkey://a/0", "valkey+sentinel://a",
                          "valkey+sentinel://a/", "valkey+sentinel:///rows", "valkey+other://a"})
    EXPECT_THAT(valkey::Endpoint::Parse(bad), StatusIs(StatusCode::kInvalidArgument)) << bad;
}

TEST_F(Deployment, ChecksTheCertificatesOfBothSides) {
  const ValkeyServer server({}, &tls_);
  const TestCertificates other;
  const auto refused = [](const char* words) {
    return StatusIs(StatusCode::kUnauthenticated, HasSubstr(words));
  };
  for (const char* version : {"TLSv1.2", "TLSv1.3"}) {
    SCOPED_TRACE(version);
    server.Ask({"CONFIG", "SET", "tls-protocols", version});
    const auto open = [&](const Variables& changes) {
      return OpenWith(server.uri(), TlsBut(changes));
    };
    LARDER_EXPECT_OK(open({}));
    EXPECT_THAT(open({{"TLS_CA_FILE", ""}}), refused("LARDER_STORE_TLS_CA_FILE"));
    EXPECT_THAT(open({{"TLS_CA_FILE", other.ca_file()}}), refused("certificate is not valid"));
    EXPECT_THAT(open({{"TLS_CERT_FILE", ""}, {"TLS_KEY_FILE", ""}}),
                refused("LARDER_STORE_TLS_CERT_FILE"));
    EXPECT_THAT(
        open({{"TLS_CERT_FILE", other.certificate_file()}, {"TLS_KEY_FILE", other.key_file()}}),
        refused("LARDER_STORE_TLS_CERT_FILE"));
  }
  setenv("SSL_CERT_FILE", tls_.ca_file().c_str(), 1);
  LARDER_EXPECT_OK(OpenWith(server.uri(), TlsBut({{"TLS_CA_FILE", ""}})));
  unsetenv("SSL_CERT_FILE");
  server.Ask({"CONFIG", "SET", "tls-auth-clients", "no"});
  LARDER_EXPECT_OK(OpenWith("rediss://" + server.address(), {{"TLS_CA_FILE", tls_.ca_file()}}));
}

TEST_F(Deployment, ChecksTheServersName) {
  const TestCertificates named("DNS:rows.test");
  const ValkeyServer server({"--tls-auth-clients", "no"}, &named);
  const auto open = [&](const std::string& host, const char* name) {
    return OpenWith(absl::StrCat("valkeys://", host, ":", server.port()),
                    {{"TLS_CA_FILE", named.ca_file()}, {"TLS_NAME", name}});
  };
  const auto misnamed = StatusIs(StatusCode::kUnauthenticated, HasSubstr("mismatch"));
  EXPECT_THAT(open("127.0.0.1", ""), misnamed);
  EXPECT_THAT(open("localhost", ""), misnamed);
  EXPECT_THAT(open("127.0.0.1", "other.test"), misnamed);
  LARDER_EXPECT_OK(open("127.0.0.1", "rows.test"));
}

TEST_F(Deployment, RefusesUnusableFilesAndNeverFallsBackToPlainText) {
  const ValkeyServer plain;
  const std::string uri = "valkeys://" + plain.address();
  const TestCertificates other;
  for (const Variables& changes :
       std::vector<Variables>{{{"TLS_CA_FILE", tls_.ca_file() + ".gone"}},
                              {{"TLS_CERT_FILE", tls_.key_file()}},
                              {{"TLS_KEY_FILE", other.key_file()}},
                              {{"TLS_CERT_FILE", ""}}}) {
    EXPECT_THAT(OpenWith(uri, TlsBut(changes)),
                StatusIs(StatusCode::kInvalidArgument, HasSubstr(changes.begin()->second)));
  }
  EXPECT_THAT(OpenWith(uri, Tls(), {.timeout = seconds(1)}), StatusIs(StatusCode::kUnavailable));
  const ValkeyServer encrypted({}, &tls_);
  EXPECT_THAT(OpenWith("valkey://" + encrypted.address(), {}), StatusIs(StatusCode::kUnavailable));
}

TEST_F(Deployment, DoesNotTakeAFullServerForAWrongPassword) {
  const ValkeyServer server({"--maxclients", "1", "--requirepass", kPassword});
  const Variables password = {{"PASSWORD", kPassword}};
  LARDER_ASSERT_OK_AND_ASSIGN(const Store first, OpenWith(server.uri(), password));
  for (const Variables& variables : {password, Variables()}) {
    EXPECT_THAT(OpenWith(server.uri(), variables),
                StatusIs(StatusCode::kUnavailable, Not(HasSubstr(kPassword))));
  }
  LARDER_EXPECT_OK(first.List());
}

TEST_F(Deployment, LetsAReaderChangeNothing) {
  const ValkeyServer server({}, &tls_);
  AddUsers(server);
  WriteInEveryWay(OpenAs("writer", server.uri()));
  const Store reader = OpenAs("reader", server.uri());
  ExpectImportedRows(reader);
  EXPECT_THAT(ImportTables(reader), StatusIs(StatusCode::kPermissionDenied));
  EXPECT_THAT(reader.Unpin("default"), StatusIs(StatusCode::kPermissionDenied));
}

TEST_F(Deployment, ReconnectsToAServerThatHasBecomeAReplica) {
  const ValkeyServer server({}, &tls_);
  const ValkeyServer successor({}, &tls_);
  AddUsers(server);
  const Store writer = OpenAs("writer", server.uri(), {.timeout = seconds(3)});
  const auto connections = [&] { return server.Ask({"CLIENT", "LIST"}).at(0); };
  const std::string list = server.Ask({"CLIENT", "LIST", "USER", "writer"}).at(0);
  const std::string connection = list.substr(0, list.find(" laddr"));
  server.Follow(successor);
  EXPECT_THAT(connections(), HasSubstr(connection));
  EXPECT_THAT(ImportTables(writer), StatusIs(StatusCode::kUnavailable, HasSubstr("READONLY")));
  EXPECT_THAT(connections(), Not(HasSubstr(connection)));
  // A replica by itself is enough for reading.
  LARDER_EXPECT_OK(OpenAs("reader", server.uri()).List());
}

class Replicated : public Deployment {
 protected:
  Replicated() {
    for (const ValkeyServer* server : {&primary_, &replica_}) AddUsers(*server);
    replica_.Follow(primary_);
  }

  // The replica comes first, so that the primary must be found.
  std::string ListUri() const { return absl::StrCat(replica_.uri(), ",", primary_.address()); }

  // Starts a Sentinel, and returns a URI in which a dead Sentinel comes before it.
  std::string StartSentinel() {
    AddUser(sentinel_.emplace(std::vector<std::string>{"--sentinel"}, &tls_), "finder");
    Monitor(primary_);
    const ValkeyServer dead;
    return absl::StrCat("valkeys+sentinel://", dead.address(), ",", sentinel_->address(), "/rows");
  }
  void Monitor(const ValkeyServer& server) {
    sentinel_->Ask({"SENTINEL", "MONITOR", "rows", "127.0.0.1", absl::StrCat(server.port()), "1"});
  }

  ValkeyServer primary_{{}, &tls_};
  ValkeyServer replica_{{}, &tls_};
  std::optional<ValkeyServer> sentinel_;
};

TEST_F(Replicated, FollowsASwitchoverAndThenAFailoverThroughTheListOfHosts) {
  const Store writer = OpenAs("writer", ListUri());
  const Store reader = OpenAs("reader", ListUri());
  LARDER_ASSERT_OK(ImportTables(writer, [&] {
    primary_.Ask({"FAILOVER"});
    primary_.AwaitReply({"INFO", "replication"}, "master_link_status:up");
  }));
  EXPECT_THAT(primary_.Ask({"INFO", "errorstats"}), ElementsAre(HasSubstr("READONLY")));
  ExpectImportedRows(reader);

  const Store late_reader = OpenAs("reader", ListUri());
  replica_.Kill();
  const std::jthread promotion([&] { primary_.Ask({"REPLICAOF", "NO", "ONE"}); });
  ExpectImportedRows(late_reader);
  WriteInEveryWay(writer);
}

TEST_F(Replicated, LeavesAFrozenPrimary) {
  LARDER_ASSERT_OK(ImportTables(OpenAs("writer", ListUri())));
  const Store reader = OpenAs("reader", ListUri(), {.timeout = seconds(6), .fail_fast = true});
  primary_.Freeze();
  replica_.Ask({"REPLICAOF", "NO", "ONE"});
  ExpectImportedRows(reader);
}

TEST_F(Replicated, StaysWithItsPrimaryWhenAnotherHostClaimsTheRole) {
  const Store writer = OpenAs("writer", ListUri());
  replica_.Ask({"REPLICAOF", "NO", "ONE"});
  primary_.Ask({"CLIENT", "KILL", "USER", "writer"});
  LARDER_ASSERT_OK(ImportTables(writer));
  EXPECT_THAT(replica_.Ask({"KEYS", "*"}), SizeIs(0));
}

TEST_F(Replicated, FollowsSentinelsFailover) {
  const std::string uri = StartSentinel();
  sentinel_->AwaitReply({"SENTINEL", "REPLICAS", "rows"}, "master-link-status ok");
  const Store writer = OpenAs("writer", uri);
  const Store reader = OpenAs("reader", uri);
  WriteInEveryWay(writer);
  sentinel_->Ask(
      {"SENTINEL", "SET", "rows", "down-after-milliseconds", "1500", "failover-timeout", "5000"});
  primary_.Kill();
  ExpectImportedRows(reader);
  WriteInEveryWay(writer);
  // The Sentinels are needed only to find a primary.
  sentinel_->Kill();
  WriteInEveryWay(writer);
  ExpectImportedRows(reader);
}

TEST_F(Replicated, ExplainsWhatASentinelRefuses) {
  const std::string uri = StartSentinel();
  EXPECT_THAT(OpenWith(uri + "2", Tls()), StatusIs(StatusCode::kNotFound, HasSubstr("'rows2'")));
  EXPECT_THAT(OpenWith(sentinel_->uri(), Tls()),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("+sentinel://")));
  EXPECT_THAT(
      OpenWith(uri, TlsBut({{"SENTINEL_USER", "finder"}, {"SENTINEL_PASSWORD", "guess"}})),
      StatusIs(StatusCode::kUnauthenticated,
               AllOf(HasSubstr("LARDER_STORE_SENTINEL_PASSWORD"), Not(HasSubstr("guess")))));
}

// The old primary goes on taking writes for a while after Sentinel has replaced it.
TEST_F(Replicated, AcknowledgesNothingThatOnlyAReplacedPrimaryHas) {
  const std::string uri = StartSentinel();
  const Store writer = OpenAs("writer", uri);
  const Store pinner = OpenAs("writer", uri);
  LARDER_ASSERT_OK(ImportTables(writer));
  LARDER_ASSERT_OK_AND_ASSIGN(Draft draft, writer.Begin({.tables = {kKeyedTable}}));
  LARDER_ASSERT_OK(draft.tables()->Flush(""));
  replica_.Ask({"REPLICAOF", "NO", "ONE"});
  sentinel_->Ask({"SENTINEL", "REMOVE", "rows"});
  Monitor(replica_);

  LARDER_ASSERT_OK(WriteRecords(*draft.tables()->tables()[0], RandomRecords(kKeyedTable, 1)));
  EXPECT_THAT(draft.Publish(), StatusIs(StatusCode::kDataLoss, HasSubstr("failover")));
  LARDER_ASSERT_OK(pinner.Pin("default", 1));
  EXPECT_THAT(replica_.Ask({"HGET", "larder:catalog", "pin:default"}), ElementsAre("1"));
}

TEST_F(Deployment, FollowsAClustersFailoverEvenWithoutClusterSlots) {
  ValkeyCluster cluster({}, &tls_);
  const auto for_each_node = [&](const auto& act) {
    for (int shard = 0; shard < ValkeyCluster::kShards; ++shard) {
      act(cluster.primary(shard));
      act(cluster.replica(shard));
    }
  };
  for_each_node(AddUsers);
  const Store writer = OpenAs("writer", cluster.uri());
  const Store reader = OpenAs("reader", cluster.primary(1).uri());
  WriteInEveryWay(writer);
  const int from = cluster.UsedSlots(0).empty() ? 2 : 0;
  for (const int slot : cluster.UsedSlots(from) | std::views::take(3))
    cluster.Migrate(slot, from, 1, [&] { ExpectImportedRows(reader); });

  const auto set_rule = [](const ValkeyServer& node, std::string_view rule) {
    for (const char* user : {"reader", "writer"}) node.Ask({"ACL", "SETUSER", user, rule});
  };
  for_each_node([&](const ValkeyServer& node) { set_rule(node, "-cluster|slots"); });
  const Store blind_writer = OpenAs("writer", cluster.uri());
  const Store blind_reader = OpenAs("reader", cluster.uri());
  WriteInEveryWay(blind_writer);
  ExpectImportedRows(blind_reader);
  for_each_node(
      [&](const ValkeyServer& node) { node.Ask({"ACL", "SETUSER", "reader", "+cluster|slots"}); });

  // The writers still may not ask for the slots, and `blind_reader` now may.
  cluster.primary(1).Kill();
  WriteInEveryWay(blind_writer);
  ExpectImportedRows(reader);
  ExpectImportedRows(blind_reader);
  for (const ValkeyServer* node : {&cluster.primary(0), &cluster.replica(1), &cluster.primary(2)})
    set_rule(*node, "+cluster|slots");
  WriteInEveryWay(writer);
}

}  // namespace
}  // namespace larder::ps
