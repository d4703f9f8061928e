// Stores a dense table that is written once, in order, as strings called chunks. A chunk holds a
// fixed number of consecutive records, end to end; the last chunk may hold fewer.
//
// A row is a range of a string, so the server finds it without searching a hash and keeps nothing
// beside it. One SET writes a chunk whole, and nothing changes it afterwards. So a chunk either has
// all its rows or is gone, and a short reply means that the rows were lost.

#ifndef LARDER_PS_STORE_VALKEY_CHUNK_ROWS_H_
#define LARDER_PS_STORE_VALKEY_CHUNK_ROWS_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"
#include "ps/store/valkey/client.h"
#include "ps/store/valkey/table_rows.h"

namespace larder::ps::valkey {

class ChunkRows final : public TableRows {
 public:
  // How many records a chunk of a new table holds. The table must not be empty.
  static int64_t PlanRowsPerChunk(const TableSchema& schema);

  ChunkRows(const TableSchema& schema, std::shared_ptr<Client> client, std::string prefix,
            int64_t rows_per_chunk);

  absl::Status Read(absl::Span<RowRef> rows) override;
  // The ids of all calls together must count up from 0. InvalidArgument for an id that comes again,
  // and FailedPrecondition if one is skipped. After a failure the table can only be erased.
  absl::Status Write(absl::Span<const RowRef> rows) override;

  absl::Status Create() override { return absl::OkStatus(); }
  absl::Status Seal() override { return Count().status(); }
  absl::StatusOr<int64_t> Count() override;

 private:
  const int64_t rows_per_chunk_;
  std::mutex mutex_;  // Guards the rest.
  int64_t next_id_ = 0;
  // The records of the chunk that is not yet complete.
  std::string partial_chunk_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CHUNK_ROWS_H_
