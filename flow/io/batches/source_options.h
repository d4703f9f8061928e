// How an input file is read.

#ifndef LARDER_FLOW_IO_BATCHES_SOURCE_OPTIONS_H_
#define LARDER_FLOW_IO_BATCHES_SOURCE_OPTIONS_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "flow/io/batches/text/column_binding.h"

namespace larder {

inline constexpr int64_t kDefaultBatchSize = 2048;

struct SourceOptions {
  // The most rows in a batch. Each source has its own default.
  std::optional<int64_t> batch_size;
  // A batch of text ends early at about this size.
  int64_t max_batch_bytes = std::numeric_limits<int64_t>::max();
  // If not empty, the file is CSV without a header, and these are the names of all its columns.
  std::vector<std::string> columns;
  Bindings bindings;
  std::vector<std::string> keep;
  // If set, the input that messages call the label.
  std::optional<std::string> label;
  // If not empty, what messages call a text file in place of its path.
  std::string name;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_SOURCE_OPTIONS_H_
