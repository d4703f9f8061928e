#include "ps/testing/valkey_server.h"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "ps/store/valkey/connection_pool.h"
#include "ps/store/valkey/slot_map.h"

namespace larder::ps {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

constexpr char kHost[] = "127.0.0.1";
// Among the runfiles, from the folder in which a test starts.
constexpr char kProgram[] = "../valkey/bin/valkey-server";

// Two ports that were free a moment ago.
std::array<int, 2> FreePorts() {
  std::array<FileDescriptor, 2> sockets;
  std::array<int, 2> ports{};
  for (size_t i = 0; i < ports.size(); ++i) {
    sockets[i] = FileDescriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    PCHECK(bind(sockets[i].get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    PCHECK(getsockname(sockets[i].get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
    ports[i] = ntohs(address.sin_port);
  }
  return ports;
}

void Flatten(valkey::Reply reply, std::vector<std::string>& words) {
  for (size_t i = 0; i < reply.size(); ++i) Flatten(reply[i], words);
  if (!reply.text().empty()) words.emplace_back(reply.text());
  if (reply.integer() != 0) words.push_back(absl::StrCat(reply.integer()));
}

void Await(std::string_view what, const std::function<bool()>& condition) {
  const auto deadline = valkey::Clock::now() + 120s;
  while (!condition()) {
    CHECK(valkey::Clock::now() < deadline) << "gave up waiting for " << what;
    std::this_thread::sleep_for(10ms);
  }
}

bool Says(const ValkeyServer& server, absl::Span<const std::string_view> command,
          std::string_view text) {
  return absl::StrJoin(server.Ask(command), " ").find(text) != std::string::npos;
}

std::string IdOf(const ValkeyServer& server) { return server.Ask({"CLUSTER", "MYID"}).at(0); }

}  // namespace

ValkeyServer::ValkeyServer(std::vector<std::string> options) : options_(std::move(options)) {
  for (int tries = 0; tries < 10; ++tries) {
    const std::array<int, 2> ports = FreePorts();
    port_ = ports[0];
    bus_port_ = ports[1];
    if (Start()) return;
  }
  CHECK(false) << "valkey-server does not start: " << ReadFile(folder_.PathOf("log")).value_or("");
}

ValkeyServer::~ValkeyServer() { Kill(); }

bool ValkeyServer::Start() {
  const std::string log = folder_.PathOf("log");
  std::filesystem::remove(log);
  std::vector<std::string> words = {kProgram};
  const auto set = [&](std::string_view name, const auto& value) {
    words.insert(words.end(), {absl::StrCat("--", name), absl::StrCat(value)});
  };
  set("bind", kHost);
  set("port", port_);
  set("cluster-port", bus_port_);
  set("dir", folder_.path());
  set("logfile", log);
  set("save", "");
  words.insert(words.end(), options_.begin(), options_.end());
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  process_ = fork();
  PCHECK(process_ >= 0);
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execv(arguments[0], arguments.data());
    _exit(127);
  }
  // Waits on the log rather than on a connection, since another process may have taken the port.
  Await("a server to start", [&] {
    if (waitpid(process_, nullptr, WNOHANG) == process_) process_ = 0;
    return process_ == 0 || ReadFile(log).value_or("").find("Ready to accept") != std::string::npos;
  });
  return process_ != 0;
}

std::string ValkeyServer::uri() const { return absl::StrCat("valkey://", kHost, ":", port_); }

std::vector<std::string> ValkeyServer::Ask(absl::Span<const std::string_view> command) const {
  const std::string encoded = valkey::Encode(command);
  valkey::CommandPipeline pipeline{{kHost, port_}, {encoded}};
  std::vector<std::string> words;
  valkey::ConnectionPool({}).Exchange({&pipeline, 1}, valkey::Clock::now() + 60s, 60s,
                                      [&](size_t, size_t, valkey::Reply reply) {
                                        CHECK(!reply.is_error()) << reply.text();
                                        Flatten(reply, words);
                                      });
  CHECK_OK(pipeline.failure);
  return words;
}

void ValkeyServer::Follow(const ValkeyServer& primary) const {
  primary.Ask({"CONFIG", "SET", "repl-diskless-sync-delay", "0"});
  Ask({"REPLICAOF", kHost, absl::StrCat(primary.port())});
  Await("a replica", [&] {
    return Says(*this, {"INFO", "replication"}, "master_link_status:up") &&
           Says(primary, {"INFO", "replication"}, "state=online");
  });
}

void ValkeyServer::Kill() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), nullptr, 0);
}

void ValkeyServer::Freeze() const {
  PCHECK(process_ != 0 && kill(process_, SIGSTOP) == 0);
  waitpid(process_, nullptr, WUNTRACED);
}

void ValkeyServer::Thaw() const { PCHECK(process_ != 0 && kill(process_, SIGCONT) == 0); }

void ValkeyServer::Restart() { CHECK(process_ == 0 && Start()); }

ValkeyCluster::ValkeyCluster() {
  for (int i = 0; i < 2 * kShards; ++i) {
    const ValkeyServer& node = *nodes_.emplace_back(
        new ValkeyServer({"--cluster-enabled", "yes", "--cluster-node-timeout", "1500",
                          "--repl-diskless-sync-delay", "0", "--cluster-replica-validity-factor",
                          "0", "--cluster-allow-replica-migration", "no"}));
    node.Ask({"CLUSTER", "SET-CONFIG-EPOCH", absl::StrCat(i + 1)});
    if (i < kShards) {
      node.Ask({"CLUSTER", "ADDSLOTSRANGE", absl::StrCat(valkey::kSlotCount * i / kShards),
                absl::StrCat(valkey::kSlotCount * (i + 1) / kShards - 1)});
    }
    for (int j = 0; j < i; ++j) {
      node.Ask({"CLUSTER", "MEET", kHost, absl::StrCat(nodes_[j]->port()),
                absl::StrCat(nodes_[j]->bus_port())});
    }
  }
  for (int shard = 0; shard < kShards; ++shard) {
    const ValkeyServer& replica = *nodes_[kShards + shard];
    const std::string id = IdOf(primary(shard));
    Await("the nodes to meet", [&] { return Says(replica, {"CLUSTER", "NODES"}, id); });
    replica.Ask({"CLUSTER", "REPLICATE", id});
    primary(shard).Ask({"PUBLISH", "hello", ""});  // A replica is listed once it has had traffic.
  }
  for (const auto& node : nodes_) {
    Await("the cluster", [&] { return Says(*node, {"CLUSTER", "INFO"}, "cluster_state:ok"); });
    for (int shard = 0; shard < kShards; ++shard) {
      const std::string bond = "slave " + IdOf(primary(shard));
      Await("the roles to be known", [&] { return Says(*node, {"CLUSTER", "NODES"}, bond); });
    }
  }
  for (int shard = 0; shard < kShards; ++shard) {
    Await("a replica",
          [&] { return Says(primary(shard), {"INFO", "replication"}, "state=online"); });
  }
}

std::string ValkeyCluster::uri() const {
  return "valkey://" + absl::StrJoin(nodes_, ",", [](std::string* out, const auto& node) {
           absl::StrAppend(out, kHost, ":", node->port());
         });
}

std::vector<int> ValkeyCluster::UsedSlots(int shard) {
  std::set<int> slots;
  for (const std::string& key : primary(shard).Ask({"KEYS", "*"}))
    slots.insert(valkey::SlotOf(key));
  return {slots.begin(), slots.end()};
}

void ValkeyCluster::Migrate(int slot, int from, int to, const std::function<void()>& midway) {
  const std::string number = absl::StrCat(slot);
  const std::string target = IdOf(primary(to));
  primary(to).Ask({"CLUSTER", "SETSLOT", number, "IMPORTING", IdOf(primary(from))});
  primary(from).Ask({"CLUSTER", "SETSLOT", number, "MIGRATING", target});
  for (const std::string& key : primary(from).Ask({"CLUSTER", "GETKEYSINSLOT", number, "100000"}))
    primary(from).Ask({"MIGRATE", kHost, absl::StrCat(primary(to).port()), key, "0", "60000"});
  midway();
  for (const int shard : {to, from})
    primary(shard).Ask({"CLUSTER", "SETSLOT", number, "NODE", target});
}

}  // namespace larder::ps
