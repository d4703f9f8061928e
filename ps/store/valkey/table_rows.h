// TableRows is what the layouts of a table in Valkey have in common: the table's records are spread
// over a fixed number of keys, which are named by a prefix and a number. Known keys can be listed,
// counted and removed exactly while slots migrate, which SCAN cannot do.

#ifndef LARDER_PS_STORE_VALKEY_TABLE_ROWS_H_
#define LARDER_PS_STORE_VALKEY_TABLE_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"
#include "ps/store/valkey/client.h"

namespace larder::ps::valkey {

// How much a key holds: little enough that listing or migrating it does not hold up its server.
inline constexpr int64_t kBytesPerKey = int64_t{256} << 10;
// A small table has more keys than its size asks for, so that it too spreads over the shards.
inline constexpr int64_t kMinKeys = 16;

// The error for a key that lacks rows which it should have.
absl::Status RowsLost();

// Thread-safe.
class TableRows : public RowStore {
 public:
  bool writable() const override { return true; }

  // A writer calls Create before its first write, and Seal after its last.
  virtual absl::Status Create() = 0;
  virtual absl::Status Seal() = 0;
  // The number of rows written. DataLoss if the server has lost a key.
  virtual absl::StatusOr<int64_t> Count() = 0;
  absl::Status Erase();

 protected:
  TableRows(TableSchema schema, std::shared_ptr<Client> client, std::string prefix,
            uint64_t key_count);

  Client& client() const { return *client_; }
  uint64_t key_count() const { return key_count_; }

  // Adds the command made of `words`, after setting words[key_at] to the name of key number `key`.
  void AddCommand(KeyCommands& commands, uint64_t key, absl::Span<std::string_view> words,
                  size_t key_at = 1) const;
  // Sends "`first`... KEY `rest`..." for every key, and passes each reply with its key's number.
  absl::Status ForEachKey(absl::Span<const std::string_view> first,
                          absl::Span<const std::string_view> rest,
                          Client::OnReply on_reply = Client::IgnoreReply) const;

 private:
  const std::shared_ptr<Client> client_;
  const std::string prefix_;
  const uint16_t prefix_checksum_;
  const uint64_t key_count_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_TABLE_ROWS_H_
