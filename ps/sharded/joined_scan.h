// Streams all shards of a table to rank 0, in bounded memory and with no shared file.

#ifndef LARDER_PS_SHARDED_JOINED_SCAN_H_
#define LARDER_PS_SHARDED_JOINED_SCAN_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "ps/sharded/channel.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// All ranks call it, each with its channel's lock and with its shard's rows by slot, or with the
// error that it got in their place. On rank 0, `visit` gets the rows of `whole` as RowStore::Scan
// gives them. An error of any scan, or of `visit`, fails the call on all ranks.
absl::Status ScanJoined(std::string_view call, const TableSchema& whole,
                        const absl::StatusOr<std::shared_ptr<RowStore>>& shard, Channel& channel,
                        RowStore::Visit visit);

}  // namespace larder::ps

#endif  // LARDER_PS_SHARDED_JOINED_SCAN_H_
