// Starts real Valkey servers and clusters on the loopback interface, for tests. Failures abort the
// test.

#ifndef LARDER_PS_TESTING_VALKEY_SERVER_H_
#define LARDER_PS_TESTING_VALKEY_SERVER_H_

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "base/testing/temp_folder.h"
#include "ps/testing/certificates.h"

namespace larder::ps {

// The server's process ends when this object is destroyed, or when the thread that created it ends.
class ValkeyServer {
 public:
  // `options` are the server's own, such as {"--maxmemory", "4mb"} or {"--sentinel"}. With `tls`,
  // which must outlive it, the server speaks only TLS and wants a certificate from its clients.
  explicit ValkeyServer(std::vector<std::string> options = {},
                        const TestCertificates* tls = nullptr);
  ~ValkeyServer();

  int port() const { return port_; }
  int bus_port() const { return bus_port_; }
  std::string address() const;
  std::string uri() const;

  // Sends a command, and returns the reply's strings and numbers in order.
  std::vector<std::string> Ask(absl::Span<const std::string_view> command) const;

  // Waits until the reply to a command contains `text`.
  void AwaitReply(absl::Span<const std::string_view> command, std::string_view text) const;

  // Makes this server a replica of `primary`, and waits until it has its first copy.
  void Follow(const ValkeyServer& primary) const;

  void Kill();
  // While frozen, it accepts connections and answers nothing.
  void Freeze() const;
  void Thaw() const;
  // After Kill: starts it again on the same port, in the same folder.
  void Restart();

 private:
  // False if the server did not get its ports.
  bool Start();

  const TempFolder folder_;
  const std::vector<std::string> options_;
  const TestCertificates* const tls_;
  int port_ = 0;
  int bus_port_ = 0;
  pid_t process_ = 0;
};

// Three primaries, which share the slots evenly, and a replica of each.
class ValkeyCluster {
 public:
  static constexpr int kShards = 3;

  // The arguments are those of each ValkeyServer.
  explicit ValkeyCluster(const std::vector<std::string>& options = {},
                         const TestCertificates* tls = nullptr);

  // Lists every node.
  std::string uri() const;
  ValkeyServer& primary(int shard) { return *nodes_[shard]; }
  ValkeyServer& replica(int shard) { return *nodes_[kShards + shard]; }

  // The slots in which a shard has keys.
  std::vector<int> UsedSlots(int shard);

  // Migrates a slot as an operator's tool does. Calls `midway` after the slot's keys have moved and
  // before its ownership changes.
  void Migrate(int slot, int from, int to, const std::function<void()>& midway);

 private:
  std::vector<std::unique_ptr<ValkeyServer>> nodes_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_VALKEY_SERVER_H_
