// Counts the cells that --fill has stood in for, by column.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_FILL_COUNTS_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_FILL_COUNTS_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace larder {

// Thread-safe.
class FillCounts {
 public:
  void Add(const std::string& column, int64_t cells);
  std::map<std::string, int64_t> ByColumn() const;
  // As in "filled 7 empty cells: 5 in 'I1', 2 in 'I2'". Empty if there were none.
  std::string Summary() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, int64_t> counts_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_FILL_COUNTS_H_
