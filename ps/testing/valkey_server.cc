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
#include "absl/strings/match.h"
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

std::string IdOf(const ValkeyServer& server) { return server.Ask({"CLUSTER", "MYID"}).at(0); }

}  // namespace

ValkeyServer::ValkeyServer(std::vector<std::string> options, const TestCertificates* tls)
    : options_(std::move(options)), tls_(tls) {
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
  // A Sentinel keeps its state in its configuration file.
  const bool is_sentinel = std::ranges::count(options_, "--sentinel") > 0;
  if (is_sentinel) words.push_back(folder_.Write("sentinel.conf", ""));
  const auto set = [&](std::string_view name, const auto& value) {
    words.insert(words.end(), {absl::StrCat("--", name), absl::StrCat(value)});
  };
  set("bind", kHost);
  set("port", tls_ == nullptr ? port_ : 0);
  if (tls_ != nullptr) {
    set("tls-port", port_);
    set("tls-ca-cert-file", tls_->ca_file());
    set("tls-cert-file", tls_->certificate_file());
    set("tls-key-file", tls_->key_file());
    set("tls-replication", "yes");
    set("tls-cluster", "yes");
  }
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
  const std::string_view ready = is_sentinel ? "Sentinel ID is" : "Ready to accept";
  Await("a server to start", [&] {
    if (waitpid(process_, nullptr, WNOHANG) == process_) process_ = 0;
    return process_ == 0 || ReadFile(log).value_or("").find(ready) != std::string::npos;
  });
  return process_ != 0;
}

std::string ValkeyServer::address() const { return absl::StrCat(kHost, ":", port_); }

std::string ValkeyServer::uri() const {
  return absl::StrCat(tls_ == nullptr ? "valkey://" : "valkeys://", address());
}

std::vector<std::string> ValkeyServer::Ask(absl::Span<const std::string_view> command) const {
  valkey::Access access;
  if (tls_ != nullptr) {
    access.tls =
        valkey::TlsContext::Load({tls_->ca_file(), tls_->certificate_file(), tls_->key_file()})
            .value();
  }
  std::vector<std::string> words;
  const auto take = [&](size_t, valkey::Reply reply) {
    CHECK(!reply.is_error()) << reply.text();
    Flatten(reply, words);
  };
  CHECK_OK(
      valkey::ConnectionPool(access, 180s)
          .Exchange({kHost, port_}, {valkey::Encode(command)}, valkey::Clock::now() + 60s, take));
  return words;
}

void ValkeyServer::AwaitReply(absl::Span<const std::string_view> command,
                              std::string_view text) const {
  Await(text, [&] { return absl::StrContains(absl::StrJoin(Ask(command), " "), text); });
}

void ValkeyServer::Follow(const ValkeyServer& primary) const {
  primary.Ask({"CONFIG", "SET", "repl-diskless-sync-delay", "0"});
  Ask({"REPLICAOF", kHost, absl::StrCat(primary.port())});
  AwaitReply({"INFO", "replication"}, "master_link_status:up");
  primary.AwaitReply({"INFO", "replication"}, "state=online");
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

ValkeyCluster::ValkeyCluster(const std::vector<std::string>& options, const TestCertificates* tls) {
  std::vector<std::string> all_options = options;
  all_options.insert(
      all_options.end(),
      {"--cluster-enabled", "yes", "--cluster-node-timeout", "1500", "--repl-diskless-sync-delay",
       "0", "--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no"});
  for (int i = 0; i < 2 * kShards; ++i) {
    const ValkeyServer& node = *nodes_.emplace_back(new ValkeyServer(all_options, tls));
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
    const std::string id = IdOf(primary(shard));
    replica(shard).AwaitReply({"CLUSTER", "NODES"}, id);
    replica(shard).Ask({"CLUSTER", "REPLICATE", id});
    primary(shard).Ask({"PUBLISH", "hello", ""});  // A replica is listed once it has had traffic.
  }
  for (const auto& node : nodes_) {
    node->AwaitReply({"CLUSTER", "INFO"}, "cluster_state:ok");
    for (int shard = 0; shard < kShards; ++shard)
      node->AwaitReply({"CLUSTER", "NODES"}, "slave " + IdOf(primary(shard)));
  }
  for (int shard = 0; shard < kShards; ++shard)
    primary(shard).AwaitReply({"INFO", "replication"}, "state=online");
}

std::string ValkeyCluster::uri() const {
  std::string uri = nodes_.front()->uri();
  for (size_t i = 1; i < nodes_.size(); ++i) absl::StrAppend(&uri, ",", nodes_[i]->address());
  return uri;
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
