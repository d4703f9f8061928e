// The options that say how an input file is divided into batches, and which of its columns feed
// which inputs of the model. They are a plain value, which OpenSource checks and copies.

#ifndef LARDER_FLOW_IO_BATCHES_SOURCE_OPTIONS_H_
#define LARDER_FLOW_IO_BATCHES_SOURCE_OPTIONS_H_

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flow/io/batches/columns/column_options.h"
#include "flow/io/batches/columns/fill_counts.h"

namespace larder {

inline constexpr int64_t kDefaultBatchSize = 2048;

struct SourceOptions {
  // The most rows in a batch. Each source has its own default.
  std::optional<int64_t> batch_size;
  // A batch from a table ends early once it holds about this many bytes.
  int64_t max_batch_bytes = std::numeric_limits<int64_t>::max();
  // Whether a table is only one part of the rows that the user has asked to score.
  bool is_part = false;
  ColumnOptions columns;
  // The columns whose cells go into the batches, to be copied to the output.
  std::vector<std::string> keep;
  // If not null, it counts the cells that `columns.fills` has filled.
  std::shared_ptr<FillCounts> filled;
  // For inputs that are not the model's own, such as training labels, the flag that named each, to
  // which error messages then refer.
  std::map<std::string, std::string> flags;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_SOURCE_OPTIONS_H_
