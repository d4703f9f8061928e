// Runs lookups in sharded tables. Each rank sends its distinct ids to their owners, gets a row back
// for each, and pools those rows itself. So a result has the same bits for any number of ranks.

#ifndef LARDER_PS_SHARDED_SHARDED_LOOKUP_H_
#define LARDER_PS_SHARDED_SHARDED_LOOKUP_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/numbers/distinct_ids.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "ps/sharded/channel.h"
#include "ps/sharded/routes.h"
#include "ps/trainable/trainable_tables.h"

namespace larder::ps {

// Keeps its memory from one batch to the next. Thread-compatible.
class ShardedLookup {
 public:
  // `wholes` describes the whole tables, and `cpu` pools. The references must outlive the object.
  ShardedLookup(const std::vector<TableSchema>& wholes, Device cpu, TrainableTables& shards,
                Channel& channel, Routes& routes, ThreadPool& pool);

  // See ShardedTables::LookUp. The caller holds the channel's lock.
  absl::Status Run(std::string_view call, absl::Span<const TableLookup> lookups,
                   absl::Span<const absl::Span<float>> results);

 private:
  absl::Status Check(absl::Span<const TableLookup> lookups,
                     absl::Span<const absl::Span<float>> results) const;
  void ComposeRequests(absl::Span<const TableLookup> lookups);
  absl::Status ComposeRows(Channel::Messages requests);
  absl::Status Pool(absl::Span<const TableLookup> lookups, Channel::Messages rows,
                    absl::Span<const absl::Span<float>> results);

  const std::vector<TableSchema>& wholes_;
  const Device cpu_;
  TrainableTables& shards_;
  Channel& channel_;
  Routes& routes_;
  ThreadPool& pool_;
  std::vector<DistinctIds> distinct_;  // By table.
  // For each id of each lookup, first its place in `distinct_` and later the address of its row.
  std::vector<std::vector<int64_t>> indices_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_SHARDED_SHARDED_LOOKUP_H_
