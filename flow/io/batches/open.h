// Opens the source or the sink that suits a path, as --input and --output do: CSV, JSON Lines, a
// .npy file or a folder of .npy files. Most callers of this library start here.
//
// The caller owns the returned source or sink, which copies what it needs from the arguments and is
// not thread-safe. Options that do not suit the format are InvalidArgument, and errors from the
// file system name the path.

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

// Accepts "csv", "tsv" and "jsonl", and returns nullopt for any other name.
std::optional<TextFormat> TextFormatNamed(std::string_view name);

// A path, and the kind of file or folder that it names.
struct Location {
  // Fails if nothing exists at `path`. "-" is standard input.
  static absl::StatusOr<Location> ForInput(std::string path);

  // Chooses the kind from what exists at `path`, or else from the path's ending: a slash or no
  // extension means a folder, and an unknown extension means text if `input` is text and otherwise
  // a folder. InvalidArgument for the extension of a format that Larder does not write. With
  // `format`, the output is text in that format whatever its extension, but `path` must not name a
  // folder or a .npy file.
  static absl::StatusOr<Location> ForOutput(std::string path, FileKind input,
                                            std::optional<TextFormat> format = std::nullopt);

  // The paths of the files that hold `tensors` at this location.
  std::vector<std::string> Files(const std::vector<TensorSpec>& tensors) const;

  std::string path;
  FileKind kind = FileKind::kText;
  // The format of a text output. An input's format is detected from its contents.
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
