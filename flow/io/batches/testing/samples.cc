#include "flow/io/batches/testing/samples.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/number_text.h"

namespace larder {

TensorSpec Spec(std::string name, DType type, const std::vector<std::string>& axes) {
  TensorSpec spec{.name = std::move(name), .type = type};
  for (const std::string& axis : axes) {
    int64_t size = 0;
    spec.axes.push_back(absl::SimpleAtoi(axis, &size) ? AxisSpec{.size = size}
                                                      : AxisSpec{.name = axis});
  }
  return spec;
}

std::string TensorText(const Tensor& tensor) {
  std::string text = ShapeToString(tensor.shape());
  for (size_t at = 0; at < tensor.byte_size(); at += SizeOf(tensor.type())) {
    text += ' ';
    if (tensor.type() == DType::kString) {
      text += "'" + tensor.values<std::string>()[at / sizeof(std::string)] + "'";
    } else {
      AppendNumber(tensor.type(), static_cast<const std::byte*>(tensor.data()) + at, text);
    }
  }
  return text;
}

absl::StatusOr<std::vector<std::string>> ReadBatches(
    absl::StatusOr<std::unique_ptr<BatchSource>> source) {
  LARDER_RETURN_IF_ERROR(source.status());
  std::vector<std::string> batches;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, (*source)->Next());
    if (!batch.has_value()) return batches;
    std::string& text = batches.emplace_back();
    for (const Tensor& input : batch->inputs) {
      absl::StrAppend(&text, text.empty() ? "" : " | ", TensorText(input));
    }
  }
}

absl::StatusOr<std::unique_ptr<BatchSource>> OpenFileSource(const Paths& paths,
                                                            const Signature& signature,
                                                            const SourceOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Location input, Location::ForInput(paths));
  return OpenSource(input, signature, options);
}

SourceOptions With(const ColumnFlags& flags) { return {.columns = flags.Parse().value()}; }

absl::Status CopyTable(const Paths& from, const std::string& to, const Signature& signature,
                       const SourceOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const auto source, OpenFileSource(from, signature, options));
  LARDER_ASSIGN_OR_RETURN(const Location output, Location::ForOutput(to, FileKind::kTable));
  LARDER_ASSIGN_OR_RETURN(const auto sink,
                          CreateSink(output, {.outputs = signature.inputs}, source->info().kept));
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, source->Next());
    if (!batch.has_value()) return sink->Commit();
    LARDER_RETURN_IF_ERROR(sink->Write(*batch, batch->inputs));
  }
}

void SaveNpy(const std::string& path, const Tensor& tensor) {
  absl::StatusOr<NpyWriter> writer = NpyWriter::Create(path);
  CHECK_OK(writer.status());
  CHECK_OK(writer->Append(tensor));
  CHECK_OK(writer->Commit());
}

MemoryFile::MemoryFile(std::string_view contents) : fd_(memfd_create("file", MFD_CLOEXEC)) {
  PCHECK(write(fd_.get(), contents.data(), contents.size()) == std::ssize(contents));
}

std::string MemoryFile::path() const { return absl::StrCat("/proc/self/fd/", fd_.get()); }

}  // namespace larder
