// Opens the source or the sink that suits a path, as --input and --output do: a table in one file
// or many, a .npy file or a folder of .npy files. Most callers of this library start here.
//
// The caller owns the returned source or sink, which copies what it needs from the arguments and is
// not thread-safe. Options that do not suit the format are InvalidArgument, and errors from the
// file system name the path.

#ifndef LARDER_FLOW_IO_BATCHES_OPEN_H_
#define LARDER_FLOW_IO_BATCHES_OPEN_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/columns/table_input.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/tables/table.h"
#include "flow/signature.h"

namespace larder {

// One path, or several.
struct Paths : std::vector<std::string> {
  Paths() = default;
  Paths(std::vector<std::string> paths) : vector(std::move(paths)) {}
  Paths(std::initializer_list<std::string> paths) : vector(paths) {}
  Paths(std::string path) : vector(path.empty() ? 0 : 1, path) {}
  Paths(const char* path) : Paths(std::string(path)) {}
};

enum class FileKind : uint8_t { kTable, kNpyFile, kNpyFolder };

// Accepts "csv", "tsv", "jsonl", "parquet", "arrow" and "arrows", and returns nullopt otherwise.
std::optional<TableFormat> TableFormatNamed(std::string_view name);

// A path, and the kind of file or folder that it names.
struct Location {
  // A folder with a .npy file in it holds arrays. Anything else is listed as by ListParts.
  static absl::StatusOr<Location> ForInput(const Paths& paths);

  // Chooses the kind from what exists at `path`, or else from the path's ending: a slash or no
  // extension means a folder, and an unknown extension means CSV if `input` is a table and
  // otherwise a folder. InvalidArgument for the extension of a format that Larder does not write.
  // With `format`, the output is a table in that format whatever its extension, but `path` must not
  // name a folder or a .npy file.
  static absl::StatusOr<Location> ForOutput(std::string path, FileKind input,
                                            std::optional<TableFormat> format = std::nullopt);

  // The paths of the files that hold `tensors` at this location.
  std::vector<std::string> Files(const std::vector<TensorSpec>& tensors) const;

  std::string path;
  FileKind kind = FileKind::kTable;
  // For a table that is read, the paths of its parts, and what messages call them.
  std::vector<std::string> parts;
  std::vector<std::string> names;
  // For a table that is written.
  TableFormat format = TableFormat::kCsv;
  Compression compression = Compression::kNone;
};

// Opens the first part of a table, for a caller that looks at its columns before OpenTableSource.
absl::StatusOr<TableInput> OpenTable(const Location& input, const Signature& signature,
                                     const SourceOptions& options);

// Options that name columns are refused for .npy files.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenSource(const Location& input,
                                                        const Signature& signature,
                                                        const SourceOptions& options);

// `kept` describes the columns of Batch::kept.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateSink(const Location& output,
                                                      const Signature& signature,
                                                      std::vector<ArrowField> kept);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_OPEN_H_
