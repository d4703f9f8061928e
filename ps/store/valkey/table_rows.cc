#include "ps/store/valkey/table_rows.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/valkey/slot_map.h"

namespace larder::ps::valkey {

absl::Status RowsLost() {
  return absl::DataLossError(
      "its rows are gone: it was dropped, or the server evicted or lost them");
}

TableRows::TableRows(TableSchema schema, std::shared_ptr<Client> client, std::string prefix,
                     uint64_t key_count)
    : RowStore(std::move(schema)),
      client_(std::move(client)),
      prefix_(std::move(prefix)),
      prefix_checksum_(KeyChecksum(prefix_)),
      key_count_(key_count) {}

absl::Status TableRows::Erase() { return ForEachKey({"UNLINK"}, {}); }

void TableRows::AddCommand(KeyCommands& commands, uint64_t key, absl::Span<std::string_view> words,
                           size_t key_at) const {
  // A read makes a command for nearly every row, so the name's memory is reused, and only its
  // number is hashed.
  thread_local std::string name;
  const absl::AlphaNum number(key);
  words[key_at] = name.assign(prefix_).append(number.Piece());
  commands.Add(KeyChecksum(number.Piece(), prefix_checksum_) % kSlotCount, words);
}

absl::Status TableRows::ForEachKey(absl::Span<const std::string_view> first,
                                   absl::Span<const std::string_view> rest,
                                   Client::OnReply on_reply) const {
  constexpr uint64_t kKeysPerCall = 4096;
  std::vector<std::string_view> words(first.begin(), first.end());
  words.emplace_back();
  words.insert(words.end(), rest.begin(), rest.end());
  for (uint64_t start = 0; start < key_count_; start += kKeysPerCall) {
    KeyCommands commands;
    for (uint64_t key = start; key < std::min(start + kKeysPerCall, key_count_); ++key)
      AddCommand(commands, key, absl::MakeSpan(words), first.size());
    LARDER_RETURN_IF_ERROR(client_->Run(
        commands, [&](size_t command, Reply reply) { return on_reply(start + command, reply); }));
  }
  return absl::OkStatus();
}

}  // namespace larder::ps::valkey
