#include "ps/sharded/joined_scan.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "base/status.h"
#include "ps/trainable/shard.h"

namespace larder::ps {
namespace {

constexpr size_t kBytesPerRound = size_t{4} << 20;

// In each round, every rank sends rank 0 its next block. All blocks but a shard's last have the
// same number of rows, so a round covers the same slots of every shard of a dense table. A message
// is a byte that says whether more will follow, and then each row after its slot.
class ScanRounds {
 public:
  ScanRounds(std::string_view call, const TableSchema& whole, Channel& channel,
             RowStore::Visit visit)
      : call_(call), whole_(whole), channel_(channel), visit_(visit) {}

  absl::Status Add(absl::Span<const RowRef> rows) {
    for (const RowRef& row : rows) {
      block_.append(reinterpret_cast<const char*>(&row.id), sizeof(row.id));
      block_.append(reinterpret_cast<const char*>(row.data), whole_.row_size());
      if (block_.size() * channel_.size() >= kBytesPerRound)
        LARDER_RETURN_IF_ERROR(Round(/*has_more=*/true));
    }
    return absl::OkStatus();
  }

  // Goes on until all ranks have ended their scans.
  absl::Status Finish(const absl::Status& scanned) {
    if (has_failed_) return scanned;
    own_.Update(scanned);
    while (any_has_more_) LARDER_RETURN_IF_ERROR(Round(/*has_more=*/false));
    return channel_.Agree(call_, own_);
  }

 private:
  absl::Status Round(bool has_more) {
    std::vector<size_t> sizes(channel_.size(), 1);
    sizes[0] += block_.size();
    const std::vector<std::byte*> rooms = channel_.Compose(sizes);
    for (std::byte* const room : rooms) *room = static_cast<std::byte>(has_more);
    std::memcpy(rooms[0] + 1, block_.data(), block_.size());
    block_.clear();
    const absl::StatusOr<Channel::Messages> messages = channel_.Send(call_, own_);
    has_failed_ = !messages.ok();
    LARDER_RETURN_IF_ERROR(messages.status());
    any_has_more_ =
        std::ranges::any_of(*messages, [](std::string_view each) { return each[0] != 0; });
    if (channel_.rank() == 0) own_ = Join(*messages);
    return absl::OkStatus();
  }

  absl::Status Join(Channel::Messages messages) const {
    const size_t size = sizeof(int64_t) + whole_.row_size();
    std::vector<RowRef> rows;
    Shard shard{.count = static_cast<uint32_t>(messages.size())};
    for (const std::string_view message : messages) {
      for (size_t at = 1; at < message.size(); at += size) {
        int64_t slot = 0;
        std::memcpy(&slot, &message[at], sizeof(slot));
        auto* const row = reinterpret_cast<std::byte*>(const_cast<char*>(&message[at]));
        if (const int64_t id = shard.IdOf(slot); whole_.Admits(id))
          rows.push_back({id, row + sizeof(slot), /*found=*/true});
      }
      ++shard.index;
    }
    std::ranges::stable_sort(rows, {}, &RowRef::id);
    return rows.empty() ? absl::OkStatus() : visit_(rows);
  }

  const std::string_view call_;
  const TableSchema& whole_;
  Channel& channel_;
  const RowStore::Visit visit_;
  std::string block_;
  absl::Status own_;  // An error that the other ranks have yet to learn of.
  bool has_failed_ = false;
  bool any_has_more_ = true;
};

}  // namespace

absl::Status ScanJoined(std::string_view call, const TableSchema& whole,
                        const absl::StatusOr<std::shared_ptr<RowStore>>& shard, Channel& channel,
                        RowStore::Visit visit) {
  ScanRounds rounds(call, whole, channel, visit);
  if (!shard.ok()) return rounds.Finish(shard.status());
  return rounds.Finish(
      (*shard)->Scan([&](absl::Span<const RowRef> rows) { return rounds.Add(rows); }));
}

}  // namespace larder::ps
