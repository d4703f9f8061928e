#include "tools/batches/open.h"

#include <sys/stat.h>

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "tools/batches/csv_sink.h"
#include "tools/batches/npy_sink.h"
#include "tools/batches/npy_source.h"
#include "tools/formats/text_output.h"

namespace larder {
namespace {

// In lower case, with its dot; empty if there is none.
std::string ExtensionOf(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : absl::AsciiStrToLower(name.substr(dot));
}

FileKind OutputKind(const std::string& path, FileKind input) {
  struct stat info{};
  const bool exists = stat(path.c_str(), &info) == 0;
  const std::string extension = ExtensionOf(path);
  if (exists && S_ISDIR(info.st_mode)) return FileKind::kNpyFolder;
  if (extension == ".npy") return FileKind::kNpyFile;
  if (exists || IsStream(path) || extension == ".csv" || extension == ".tsv" ||
      extension == ".txt") {
    return FileKind::kCsv;
  }
  return extension.empty() || input != FileKind::kCsv ? FileKind::kNpyFolder : FileKind::kCsv;
}

absl::Status OneFileTooFew(const Location& location, size_t count, std::string_view tensors) {
  return absl::InvalidArgumentError(absl::StrCat(location.path,
                                                 ": holds one array, but the model has ", count,
                                                 " ", tensors, "; name a folder instead"));
}

}  // namespace

absl::StatusOr<Location> Location::ForInput(std::string path) {
  struct stat info{};
  if (path != "-" && stat(path.c_str(), &info) != 0) return FileErrorFromErrno(path, "open");
  const FileKind kind = S_ISDIR(info.st_mode)         ? FileKind::kNpyFolder
                        : ExtensionOf(path) == ".npy" ? FileKind::kNpyFile
                                                      : FileKind::kCsv;
  return Location{std::move(path), kind};
}

absl::StatusOr<Location> Location::ForOutput(std::string path, FileKind input) {
  for (const std::string_view other :
       {".gz", ".json", ".jsonl", ".npz", ".onnx", ".parquet", ".xls", ".xlsx", ".zip"}) {
    if (ExtensionOf(path) != other) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        path, ": Larder does not write ", other, " files; name a .csv or .tsv file, or a folder"));
  }
  const FileKind kind = OutputKind(path, input);
  return Location{std::move(path), kind};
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
                                                        const CsvSourceOptions& options) {
  if (input.kind == FileKind::kCsv) return OpenCsvSource(input.path, signature, options);
  if (!options.bindings.empty() || !options.keep.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(input.path, ": --bind and --keep name columns, so they need a CSV input"));
  }
  if (input.kind == FileKind::kNpyFile && signature.inputs.size() != 1) {
    return OneFileTooFew(input, signature.inputs.size(), "inputs");
  }
  return OpenNpySource(input.path, input.Files(signature.inputs), signature, options.batch_size);
}

absl::StatusOr<std::unique_ptr<BatchSink>> CreateSink(const Location& output,
                                                      const Signature& signature,
                                                      std::vector<std::string> kept_columns) {
  if (output.kind == FileKind::kCsv) {
    return CreateCsvSink(output.path, signature.outputs, std::move(kept_columns));
  }
  if (!kept_columns.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(output.path, ": --keep copies columns, so it needs a .csv or .tsv output"));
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
