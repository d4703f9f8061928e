// Batches from CSV or JSON. docs/formats.md lists the forms that it reads.

#ifndef LARDER_TOOLS_BATCHES_TEXT_SOURCE_H_
#define LARDER_TOOLS_BATCHES_TEXT_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/signature.h"
#include "tools/batches/batch.h"
#include "tools/batches/column_binding.h"

namespace larder {

inline constexpr int64_t kDefaultTextBatchSize = 2048;

struct SourceOptions {
  // By default, the batch size that the model was exported for, else kDefaultTextBatchSize.
  std::optional<int64_t> batch_size;
  // If not empty, the file is CSV without a header, and these are the names of all its columns.
  std::vector<std::string> columns;
  Bindings bindings;
  std::vector<std::string> keep;
  // If set, the input that messages call the label.
  std::optional<std::string> label;
  // If not empty, what messages call a text file in place of its path.
  std::string name;
};

// "-" is standard input. JSON is told by how the text starts, or by the extension.
// Nothing is padded: a batch ends early where a sequence changes its length. Messages name the
// file, the line and the column.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenTextSource(const std::string& path,
                                                            const Signature& signature,
                                                            const SourceOptions& options = {});

}  // namespace larder

#endif  // LARDER_TOOLS_BATCHES_TEXT_SOURCE_H_
