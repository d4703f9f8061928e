#include "ps/store/valkey/slot_map.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace larder::ps::valkey {
namespace {

// CRC-16/XMODEM, a byte at a time.
constexpr std::array<uint16_t, 256> kCrcTable = [] {
  std::array<uint16_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    unsigned crc = byte << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
    table[byte] = static_cast<uint16_t>(crc);
  }
  return table;
}();

}  // namespace

uint16_t KeyChecksum(std::string_view tail, uint16_t before) {
  uint16_t crc = before;
  for (const unsigned char byte : tail)
    crc = static_cast<uint16_t>(crc << 8 ^ kCrcTable[crc >> 8 ^ byte]);
  return crc;
}

std::optional<Redirect> Redirect::Parse(std::string_view error, const Address& from) {
  const bool permanent = error.starts_with("MOVED ");
  if (!permanent && !error.starts_with("ASK ")) return std::nullopt;
  const std::string_view target = error.substr(error.rfind(' ') + 1);
  absl::StatusOr<Address> address = Address::Parse(
      absl::StrCat(target.starts_with(':') && target.rfind(':') == 0 ? from.host : "", target));
  if (!address.ok()) return std::nullopt;
  return Redirect{permanent, *std::move(address)};
}

void SlotMap::Update(Reply slots, const Address& from) {
  for (size_t i = 0; i < slots.size(); ++i) {
    // The first slot, the last, the primary and then its replicas.
    const Reply range = slots[i];
    for (size_t j = 2; j < range.size(); ++j) {
      const std::string_view host = range[j][0].text();
      if (host == "?") continue;
      const uint32_t node = IndexOf(
          {host.empty() ? from.host : std::string(host), static_cast<int>(range[j][1].integer())});
      const int64_t first = range[0].integer();
      const int64_t last = range[1].integer();
      if (j == 2 && first >= 0 && first <= last && last < kSlotCount)
        std::fill(owners_.begin() + first, owners_.begin() + last + 1, node);
    }
  }
}

void SlotMap::HandOver(const std::vector<Address>& servers, const Address& heir) {
  for (const Address& server : servers)
    std::ranges::replace(owners_, IndexOf(server), IndexOf(heir));
}

std::vector<Address> SlotMap::Primaries() const {
  std::vector<Address> primaries;
  std::vector<uint8_t> owns(nodes_.size());
  for (const uint32_t node : owners_) owns[node] = 1;
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (owns[node] != 0) primaries.push_back(nodes_[node]);
  }
  return primaries;
}

uint32_t SlotMap::IndexOf(const Address& address) {
  const auto index = static_cast<uint32_t>(std::ranges::find(nodes_, address) - nodes_.begin());
  if (index == nodes_.size()) nodes_.push_back(address);
  return index;
}

}  // namespace larder::ps::valkey
