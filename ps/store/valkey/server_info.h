// Parses a Valkey server's reply to INFO, to learn its eviction policy and the progress of its
// replicas.

#ifndef LARDER_PS_STORE_VALKEY_SERVER_INFO_H_
#define LARDER_PS_STORE_VALKEY_SERVER_INFO_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace larder::ps::valkey {

// A field that the reply lacks reads as empty or zero. Thread-compatible.
class ServerInfo {
 public:
  explicit ServerInfo(std::string_view reply);

  // From the section "memory". A "volatile" policy evicts only keys that are set to expire, and no
  // policy evicts anything without a memory limit.
  std::string_view eviction_policy() const { return Field("maxmemory_policy"); }
  bool MayEvictAnyKey() const;

  // From the section "replication". A replica that is still loading its first copy does not count,
  // since it cannot take the primary's place.
  bool is_primary() const { return Field("role") == "master"; }
  int64_t replication_offset() const;
  bool ReplicasHaveReached(int64_t offset) const;

 private:
  std::string_view Field(std::string_view name) const;

  std::map<std::string, std::string, std::less<>> fields_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_SERVER_INFO_H_
