// Maps keys to the hash slots of a Valkey cluster, and hash slots to the servers that own them.

#ifndef LARDER_PS_STORE_VALKEY_SLOT_MAP_H_
#define LARDER_PS_STORE_VALKEY_SLOT_MAP_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ps/store/valkey/connection.h"

namespace larder::ps::valkey {

inline constexpr int kSlotCount = 16384;

// The checksum of a key that ends in `tail`, given the checksum of the part before that.
uint16_t KeyChecksum(std::string_view tail, uint16_t before = 0);

// The hash slot of a key. The key must have no braces, since hash tags are not supported.
inline int SlotOf(std::string_view key) { return KeyChecksum(key) % kSlotCount; }

// A parsed redirection error: "MOVED 3999 host:port" or "ASK 3999 host:port".
struct Redirect {
  // Nullopt for any other error. If the error names no host, the host of `from` is used.
  static std::optional<Redirect> Parse(std::string_view error, const Address& from);

  bool permanent = false;
  Address address;
};

// The client's best guess at each slot's owner, which servers correct by redirecting.
// Thread-compatible.
class SlotMap {
 public:
  // Gives all slots to the first server. There must be one.
  explicit SlotMap(std::vector<Address> servers) : nodes_(std::move(servers)) {}

  // Takes in the reply to CLUSTER SLOTS.
  void Update(Reply slots, const Address& from);
  void Assign(int slot, const Address& address) { owners_[slot] = IndexOf(address); }
  // Gives `heir` all the slots of these servers.
  void HandOver(const std::vector<Address>& servers, const Address& heir);

  const Address& OwnerOf(int slot) const { return nodes_[owners_[slot]]; }
  std::vector<Address> Primaries() const;
  // Every server heard of, replicas included.
  const std::vector<Address>& nodes() const { return nodes_; }

 private:
  uint32_t IndexOf(const Address& address);

  std::vector<Address> nodes_;
  std::vector<uint32_t> owners_ = std::vector<uint32_t>(kSlotCount);
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_SLOT_MAP_H_
