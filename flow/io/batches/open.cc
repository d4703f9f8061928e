#include "flow/io/batches/open.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/batches/columns/table_sink.h"
#include "flow/io/batches/columns/table_source.h"
#include "flow/io/batches/npy/npy_sink.h"
#include "flow/io/batches/npy/npy_source.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/npy/npy_names.h"
#include "flow/io/formats/text_output.h"
#include "flow/io/tables/parts.h"

namespace larder {
namespace {

bool IsNpy(const std::string& path) { return ExtensionOf(path) == "npy"; }

std::optional<TableFormat> FormatByExtension(std::string_view extension) {
  if (extension == "txt") return TableFormat::kCsv;
  if (extension == "ndjson") return TableFormat::kJsonLines;
  if (extension == "pq") return TableFormat::kParquet;
  if (extension == "feather" || extension == "ipc") return TableFormat::kArrowFile;
  return TableFormatNamed(extension);
}

FileKind OutputKind(const std::string& path, FileKind input, bool is_table) {
  if (path.ends_with('/') || IsFolder(path)) return FileKind::kNpyFolder;
  if (IsNpy(path)) return FileKind::kNpyFile;
  if (Exists(path) || IsStream(path) || is_table) return FileKind::kTable;
  return ExtensionOf(path).empty() || input != FileKind::kTable ? FileKind::kNpyFolder
                                                                : FileKind::kTable;
}

absl::Status OneFileTooFew(const Location& location, size_t count, std::string_view tensors) {
  return absl::InvalidArgumentError(absl::StrCat(location.path,
                                                 ": holds one array, but the model has ", count,
                                                 " ", tensors, "; name a folder instead"));
}

// Returns the signature in which the optional inputs that the table feeds are required.
Signature WithFedInputs(Signature signature, const SourceOptions& options,
                        const HeaderIndex& header) {
  for (TensorSpec& input : std::exchange(signature.optional_inputs, {})) {
    if (HasColumns(input, options.columns.bindings, header))
      signature.inputs.push_back(std::move(input));
  }
  return signature;
}

// Whether a row whose cells are all empty would give each input a value. In doubt it is a row, so
// that it is refused rather than lost.
bool TakesEmptyRows(const Signature& signature, const SourceOptions& options,
                    const HeaderIndex& header) {
  const absl::StatusOr<std::vector<BoundInput>> bound =
      BindColumns(RowForm(WithFedInputs(signature, options, header)), header, options);
  return !bound.ok() || std::ranges::all_of(*bound, [](const BoundInput& input) {
    return input.shape.is_bag() || input.shape.spec().type == DType::kString ||
           std::ranges::all_of(input.columns,
                               [](const BoundColumn& column) { return column.fill.has_value(); });
  });
}

}  // namespace

std::optional<TableFormat> TableFormatNamed(std::string_view name) {
  using enum TableFormat;
  const std::map<std::string_view, TableFormat> formats = {
      {"csv", kCsv},         {"tsv", kTsv},         {"jsonl", kJsonLines},
      {"parquet", kParquet}, {"arrow", kArrowFile}, {"arrows", kArrowStream}};
  return formats.contains(name) ? std::optional(formats.at(name)) : std::nullopt;
}

absl::StatusOr<Location> Location::ForInput(const Paths& paths) {
  if (paths.empty()) return absl::InvalidArgumentError("there is no input");
  Location input = {paths[0]};
  for (const std::string& path : paths) {
    if (IsFolder(path) && std::ranges::any_of(ListFolder(path).value_or(Paths()), IsNpy)) {
      input.kind = FileKind::kNpyFolder;
    } else if (IsNpy(path) && Exists(path)) {
      input.kind = FileKind::kNpyFile;
    } else {
      continue;
    }
    if (paths.size() == 1) return input;
    return absl::InvalidArgumentError(path + ": .npy arrays cannot be one of several inputs");
  }
  LARDER_ASSIGN_OR_RETURN(input.parts, ListParts(paths));
  input.names = input.parts;
  std::ranges::replace(input.names, "-", "standard input");
  return input;
}

absl::StatusOr<Location> Location::ForOutput(std::string path, FileKind input,
                                             std::optional<TableFormat> format) {
  const auto refuse = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", cause));
  };
  Location output = {path};
  std::string extension = ExtensionOf(path);
  if (extension == "gz" || extension == "zst") {
    output.compression = extension == "gz" ? Compression::kGzip : Compression::kZstd;
    extension = ExtensionOf(path.substr(0, path.rfind('.')));
  }
  for (const std::string_view other :
       {"avro", "bz2", "json", "npz", "onnx", "orc", "xls", "xlsx", "xz", "zip"}) {
    if (extension != other || format.has_value()) continue;
    return refuse(
        absl::StrCat("Larder does not write .", other,
                     " files; name a .parquet, .arrow, .csv, .tsv or .jsonl file, or a folder"));
  }
  const std::optional<TableFormat> chosen =
      format.has_value() ? format : FormatByExtension(extension);
  const bool is_compressed = output.compression != Compression::kNone;
  output.kind = OutputKind(path, input, chosen.has_value() || is_compressed);
  output.format = chosen.value_or(TableFormat::kCsv);
  if (format.has_value() && output.kind != FileKind::kTable)
    return refuse("--output_format is for a table, not for a folder or a .npy file");
  if (is_compressed && (output.format >= TableFormat::kParquet || extension == "npy"))
    return refuse("only CSV, TSV and JSON Lines are written with gzip or zstd");
  return output;
}

std::vector<std::string> Location::Files(const std::vector<TensorSpec>& tensors) const {
  if (kind != FileKind::kNpyFolder) return parts.empty() ? std::vector{path} : parts;
  std::vector<std::string> files;
  files.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) {
    files.push_back(absl::StrCat(path, path.ends_with('/') ? "" : "/", NpyFileName(tensor.name)));
  }
  return files;
}

absl::StatusOr<TableInput> OpenTable(const Location& input, const Signature& signature,
                                     const SourceOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const TableFiles* const files, GetTableFiles());
  const auto wanted = [=](const HeaderIndex& header) {
    return WantedColumns(WithFedInputs(signature, options, header), options.columns.bindings,
                         header);
  };
  const TextOptions text = {options.columns.names, options.columns.separator, wanted,
                            std::bind_front(TakesEmptyRows, signature, options)};
  const auto open = [=](size_t part) {
    return files->Open(input.parts[part], input.names[part], text);
  };
  return TableInput::Open(input.names, open, signature, options);
}

absl::StatusOr<std::unique_ptr<BatchSource>> OpenSource(const Location& input,
                                                        const Signature& signature,
                                                        const SourceOptions& options) {
  if (options.batch_size.value_or(1) < 1)
    return absl::InvalidArgumentError("a batch needs at least one row");
  if (input.kind == FileKind::kTable) {
    LARDER_ASSIGN_OR_RETURN(TableInput table, OpenTable(input, signature, options));
    return OpenTableSource(std::move(table), signature, options);
  }
  if (options.columns != ColumnOptions() || !options.keep.empty()) {
    return absl::InvalidArgumentError(
        input.path +
        ": has no columns, which --bind, --keep, --columns, --fill and the like are for");
  }
  if (input.kind == FileKind::kNpyFile && signature.inputs.size() != 1) {
    return OneFileTooFew(input, signature.inputs.size(), "inputs");
  }
  for (const TensorSpec& optional : signature.optional_inputs) {
    if (input.kind == FileKind::kNpyFolder && Exists(input.Files({optional}).front()))
      return Annotate(RefuseOptionalInput(optional), input.path);
  }
  return OpenNpySource(input.path, input.Files(signature.inputs), signature, options.batch_size);
}

absl::StatusOr<std::unique_ptr<BatchSink>> CreateSink(const Location& output,
                                                      const Signature& signature,
                                                      std::vector<ArrowField> kept) {
  if (output.kind == FileKind::kTable)
    return CreateTableSink({output.path, output.format, output.compression}, signature,
                           std::move(kept));
  if (!kept.empty()) {
    return absl::InvalidArgumentError(
        output.path +
        ": --keep copies columns, so it needs a table, such as a .parquet or .csv file");
  }
  if (output.kind == FileKind::kNpyFolder) {
    return CreateNpyFolderSink(output.path, signature.outputs);
  }
  if (signature.outputs.size() != 1) {
    return OneFileTooFew(output, signature.outputs.size(), "outputs");
  }
  return CreateNpyFileSink(output.path, signature.outputs[0]);
}

}  // namespace larder
