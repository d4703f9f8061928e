#include "flow/io/tables/files/file_writer.h"

#include <limits>
#include <string>
#include <utility>

#include "arrow/c/bridge.h"
#include "arrow/io/compressed.h"
#include "base/status.h"
#include "flow/io/formats/arrow/exchange.h"
#include "flow/io/formats/text_output.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/formats.h"

namespace larder {
namespace {

// Keeps the first failure for its owner, and drops whatever is written after that.
class ByteOutput final : public arrow::io::OutputStream {
 public:
  explicit ByteOutput(TextOutput output) : file(std::move(output)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    if (status.ok()) status = file.Append(std::string_view(static_cast<const char*>(data), size));
    position_ += size;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  TextOutput file;
  absl::Status status;

 private:
  int64_t position_ = 0;
};

class FileWriter final : public TableWriter {
 public:
  FileWriter(std::string path, TextOutput file)
      : path_(std::move(path)),
        bytes_(std::make_shared<ByteOutput>(std::move(file))),
        stream_(bytes_) {}

  // Arrow's destructors write a trailer, with which a stream that was cut short would look whole.
  ~FileWriter() override { bytes_->status = absl::CancelledError(); }

  absl::Status Open(const TableOutput& output) {
    return Run([&] {
      ArrowSchema exported;
      ExportArrow(output.schema, exported);
      schema_ = Take(arrow::ImportSchema(&exported));
      if (output.compression != Compression::kNone) {
        // gzip's default level in Arrow is its slowest.
        codec_ =
            Take(output.compression == Compression::kGzip
                     ? arrow::util::Codec::Create(arrow::Compression::GZIP, /*compression_level=*/3)
                     : arrow::util::Codec::Create(arrow::Compression::ZSTD));
        stream_ = Take(arrow::io::CompressedOutputStream::Make(codec_.get(), bytes_, ArrowPool()));
      }
      format_ = output.format < TableFormat::kParquet
                    ? CreateTextWriter(output, stream_)
                    : CreateColumnarWriter(output, *schema_, stream_);
      return absl::OkStatus();
    });
  }

  absl::Status Write(ArrowData record_batch) override {
    return Run([&] {
      ArrowArray exported;
      ExportArrow(std::move(record_batch), exported);
      has_rows_ = true;
      return format_->Write(*Take(arrow::ImportRecordBatch(&exported, schema_)));
    });
  }

  absl::Status Commit() override {
    LARDER_RETURN_IF_ERROR(Run([&] {
      // A text file without rows still has its header.
      if (!has_rows_)
        LARDER_RETURN_IF_ERROR(
            format_->Write(*Take(arrow::RecordBatch::MakeEmpty(schema_, ArrowPool()))));
      format_->Finish();
      Check(stream_->Close());
      return absl::OkStatus();
    }));
    return bytes_->file.Commit();
  }

 private:
  absl::Status Run(absl::FunctionRef<absl::Status()> work) const {
    const absl::Status status =
        Guarded(std::numeric_limits<int64_t>::max(), "cannot be written", work);
    return bytes_->status.ok() ? Annotate(status, path_) : bytes_->status;
  }

  const std::string path_;
  const std::shared_ptr<ByteOutput> bytes_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<FormatWriter> format_;
  bool has_rows_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableWriter>> CreateTableFile(const TableOutput& output) {
  LARDER_ASSIGN_OR_RETURN(TextOutput file, TextOutput::Create(output.path));
  auto writer = std::make_unique<FileWriter>(output.path, std::move(file));
  LARDER_RETURN_IF_ERROR(writer->Open(output));
  return writer;
}

}  // namespace larder
