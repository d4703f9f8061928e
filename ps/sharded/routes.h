// Sorts ids, with or without a row for each, into messages for the ranks that own them. A message
// covers all tables of a set:
//
//   a count for each table    int64
//   each table's slots        int64
//   each table's rows         float32, if the ids have rows

#ifndef LARDER_PS_SHARDED_ROUTES_H_
#define LARDER_PS_SHARDED_ROUTES_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "ps/sharded/channel.h"

namespace larder::ps {

// One table's ids or slots. Nothing here owns them.
struct IdRows {
  absl::Span<const int64_t> ids;
  // Empty, or a row for each id.
  absl::Span<const float> rows;
};

// Remembers where the ids of the last call of Compose went. Thread-compatible.
class Routes {
 public:
  struct Stop {
    uint32_t rank = 0;
    // Among the table's ids for that rank, which keep their order.
    uint32_t position = 0;
  };

  // `widths` has each table's width. `pool` must outlive the object.
  Routes(std::vector<size_t> widths, ThreadPool& pool);

  // Composes the channel's next messages. Rows are multiplied by `factor`. A table has fewer than
  // 2^32 ids. Either all ids have rows or none has.
  void Compose(absl::Span<const IdRows> tables, float factor, Channel& channel);

  // Where each of a table's ids went.
  absl::Span<const Stop> stops(size_t table) const { return tables_[table].stops; }
  // The floats in a row for each id that went to `rank` from the tables before `table`, which may
  // be the number of tables.
  size_t floats_before(size_t table, size_t rank) const { return floats_[rank][table]; }

  // Takes apart a message that Compose made on some rank. The result points into the message.
  std::vector<IdRows> Parse(std::string_view message) const;

 private:
  struct Table {
    std::vector<Stop> stops;
    std::vector<int64_t> slots;
    std::vector<uint32_t> counts;  // By rank.
  };

  const std::vector<size_t> widths_;
  ThreadPool& pool_;
  std::vector<Table> tables_;
  // Running totals, by rank and then by table.
  std::vector<std::vector<size_t>> ids_;
  std::vector<std::vector<size_t>> floats_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_SHARDED_ROUTES_H_
