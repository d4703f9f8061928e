// Choosing the source and the sink that --input and --output name.

#ifndef LARDER_FLOW_IO_BATCHES_OPEN_H_
#define LARDER_FLOW_IO_BATCHES_OPEN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/text/text_source.h"
#include "flow/signature.h"

namespace larder {

enum class FileKind : uint8_t { kText, kNpyFile, kNpyFolder };

enum class TextFormat : uint8_t { kCsv, kTsv, kJsonLines };

// "csv", "tsv" or "jsonl".
std::optional<TextFormat> TextFormatNamed(std::string_view name);

struct Location {
  // Fails if there is nothing at `path`.
  static absl::StatusOr<Location> ForInput(std::string path);

  // Goes by what is at `path`, else by its ending: a slash or no extension makes a folder, and an
  // unknown extension follows the input. InvalidArgument for the extension of another format.
  // With `format`, the output is text of that format whatever its name, but no folder or array.
  static absl::StatusOr<Location> ForOutput(std::string path, FileKind input,
                                            std::optional<TextFormat> format = std::nullopt);

  // The files that hold these tensors.
  std::vector<std::string> Files(const std::vector<TensorSpec>& tensors) const;

  std::string path;
  FileKind kind = FileKind::kText;
  // Of a text output. An input's format shows in its text.
  TextFormat format = TextFormat::kCsv;
};

// Options that name columns are refused for .npy files.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenSource(const Location& input,
                                                        const Signature& signature,
                                                        const SourceOptions& options);

absl::StatusOr<std::unique_ptr<BatchSink>> CreateSink(const Location& output,
                                                      const Signature& signature,
                                                      std::vector<std::string> kept_columns);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_OPEN_H_
