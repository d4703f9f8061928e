#include "flow/io/batches/open.h"

#include <sys/stat.h>

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/batches/npy/npy_sink.h"
#include "flow/io/batches/npy/npy_source.h"
#include "flow/io/batches/rows.h"
#include "flow/io/batches/text/csv_sink.h"
#include "flow/io/batches/text/json_sink.h"
#include "flow/io/formats/npy/npy_names.h"
#include "flow/io/formats/text_output.h"

namespace larder {
namespace {

std::optional<TextFormat> FormatByExtension(std::string_view extension) {
  if (extension == "txt") return TextFormat::kCsv;
  if (extension == "ndjson") return TextFormat::kJsonLines;
  return TextFormatNamed(extension);
}

FileKind OutputKind(const std::string& path, FileKind input, bool has_text_format) {
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  const std::string extension = ExtensionOf(path);
  if (path.ends_with('/') || (exists && S_ISDIR(info.st_mode))) return FileKind::kNpyFolder;
  if (extension == "npy") return FileKind::kNpyFile;
  if (exists || IsStream(path) || has_text_format) return FileKind::kText;
  return extension.empty() || input != FileKind::kText ? FileKind::kNpyFolder : FileKind::kText;
}

absl::Status OneFileTooFew(const Location& location, size_t count, std::string_view tensors) {
  return absl::InvalidArgumentError(absl::StrCat(location.path,
                                                 ": holds one array, but the model has ", count,
                                                 " ", tensors, "; name a folder instead"));
}

}  // namespace

std::optional<TextFormat> TextFormatNamed(std::string_view name) {
  if (name == "csv") return TextFormat::kCsv;
  if (name == "tsv") return TextFormat::kTsv;
  if (name == "jsonl") return TextFormat::kJsonLines;
  return std::nullopt;
}

absl::StatusOr<Location> Location::ForInput(std::string path) {
  struct stat info{};
  if (path != "-" && stat(path.c_str(), &info) != 0) return FileErrorFromErrno(path, "open");
  const FileKind kind = S_ISDIR(info.st_mode)        ? FileKind::kNpyFolder
                        : ExtensionOf(path) == "npy" ? FileKind::kNpyFile
                                                     : FileKind::kText;
  return Location{std::move(path), kind};
}

absl::StatusOr<Location> Location::ForOutput(std::string path, FileKind input,
                                             std::optional<TextFormat> format) {
  const std::string extension = ExtensionOf(path);
  for (const std::string_view other :
       {"gz", "json", "npz", "onnx", "parquet", "xls", "xlsx", "zip", "zst"}) {
    if (extension != other || format.has_value()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": Larder does not write .", other,
                     " files; name a .csv, .tsv or .jsonl file, or a folder"));
  }
  const std::optional<TextFormat> chosen =
      format.has_value() ? format : FormatByExtension(extension);
  const FileKind kind = OutputKind(path, input, chosen.has_value());
  if (format.has_value() && kind != FileKind::kText) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": --output_format is for text, not for a folder or a .npy file"));
  }
  return Location{std::move(path), kind, chosen.value_or(TextFormat::kCsv)};
}

std::vector<std::string> Location::Files(const std::vector<TensorSpec>& tensors) const {
  if (kind != FileKind::kNpyFolder) return {path};
  std::vector<std::string> files;
  files.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) {
    files.push_back(absl::StrCat(path, path.ends_with('/') ? "" : "/", NpyFileName(tensor.name)));
  }
  return files;
}

absl::StatusOr<std::unique_ptr<BatchSource>> OpenSource(const Location& input,
                                                        const Signature& signature,
                                                        const SourceOptions& options) {
  if (options.batch_size.value_or(1) < 1)
    return absl::InvalidArgumentError("a batch needs at least one row");
  if (input.kind == FileKind::kText) return OpenTextSource(input.path, signature, options);
  if (!options.columns.empty()) {
    return absl::InvalidArgumentError(input.path + ": --columns is for CSV without a header");
  }
  if (!options.bindings.empty() || !options.keep.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        input.path, ": --bind and --keep name columns, so they need CSV or JSON input"));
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
                                                      std::vector<std::string> kept_columns) {
  if (output.kind == FileKind::kText) {
    if (output.format == TextFormat::kJsonLines) {
      return CreateJsonSink(output.path, signature.outputs, kept_columns);
    }
    return CreateCsvSink(output.path, signature.outputs, std::move(kept_columns),
                         output.format == TextFormat::kTsv ? '\t' : ',');
  }
  if (!kept_columns.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        output.path, ": --keep copies columns, so it needs a text output: .csv, .tsv or .jsonl"));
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
