// Chooses the reader or the writer for a file. Arrow's exceptions stop here.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <limits>
#include <utility>

#include "absl/base/no_destructor.h"
#include "arrow/c/bridge.h"
#include "arrow/io/compressed.h"
#include "arrow/io/file.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/arrow/exchange.h"
#include "flow/io/formats/text_output.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/formats.h"
#include "flow/io/tables/files/json_framer.h"

namespace larder {
namespace {

class FileReader final : public TableReader {
 public:
  absl::Status Open(const std::string& path, std::string name, const TextOptions& options) {
    FileDescriptor fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat file{};
    if (fd.get() < 0 || fstat(fd.get(), &file) != 0) return FileErrorFromErrno(name, "open");
    // A sound file decodes to a size in proportion to its own.
    limit_ = (int64_t{256} << 20) + 2 * file.st_size;
    info_.name = std::move(name);
    return Run([&] {
      LARDER_ASSIGN_OR_RETURN(format_,
                              OpenFormat(std::make_shared<ByteInput>(std::move(fd), file.st_size),
                                         S_ISREG(file.st_mode), options));
      const std::string kept_name = info_.name;
      info_ = format_->info();
      info_.name = kept_name;
      return absl::OkStatus();
    });
  }

  const TableInfo& info() const override { return info_; }

  absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& columns) override {
    std::optional<TableBlock> block;
    LARDER_RETURN_IF_ERROR(Run([&] {
      LARDER_ASSIGN_OR_RETURN(block, format_->Next(columns));
      return absl::OkStatus();
    }));
    if (block.has_value())
      block->first_row = std::exchange(rows_read_, rows_read_ + block->rows.length);
    return block;
  }

 private:
  absl::Status Run(absl::FunctionRef<absl::Status()> work) const {
    return Annotate(Guarded(limit_, "is damaged, cut short or unreadable", work), info_.name);
  }

  absl::StatusOr<std::unique_ptr<FormatReader>> OpenFormat(std::shared_ptr<ByteInput> file,
                                                           bool can_seek,
                                                           const TextOptions& options) const {
    const auto refuse_csv_options = [&] {
      if (options.columns.empty() && options.separator.empty()) return absl::OkStatus();
      return absl::InvalidArgumentError("is not CSV, which --columns and --separator are for");
    };
    const std::string extension = ExtensionOf(info_.name);
    const bool is_parquet = file->magic().starts_with("PAR1") || extension == "parquet";
    const bool is_stream = file->magic().starts_with("\xFF\xFF\xFF\xFF");
    if (is_parquet || is_stream || file->magic().starts_with("ARROW1")) {
      LARDER_RETURN_IF_ERROR(refuse_csv_options());
      if (is_stream) return OpenArrowStream(std::move(file));
      if (!can_seek)
        return absl::InvalidArgumentError(
            "is a Parquet or Arrow file, which cannot be read from a pipe");
      auto whole =
          Take(arrow::io::ReadableFile::Open(fcntl(file->fd(), F_DUPFD_CLOEXEC, 0), ArrowPool()));
      return is_parquet ? OpenParquet(std::move(whole)) : OpenArrowFile(std::move(whole));
    }
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<TextInput> text, TextInput::Open(std::move(file)));
    LARDER_RETURN_IF_ERROR(text->ReadAtLeast(kHeaderSearchBytes));
    if (!LooksLikeJson(text->text()) && !extension.starts_with("json") && extension != "ndjson")
      return OpenCsv(std::move(text), options);
    LARDER_RETURN_IF_ERROR(refuse_csv_options());
    return OpenJson(std::move(text), options);
  }

  TableInfo info_;
  int64_t limit_ = 0;
  std::unique_ptr<FormatReader> format_;
  int64_t rows_read_ = 0;
};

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

class ArrowFiles final : public TableFiles {
 public:
  absl::StatusOr<std::unique_ptr<TableReader>> Open(const std::string& path, std::string name,
                                                    const TextOptions& options) const override {
    auto reader = std::make_unique<FileReader>();
    LARDER_RETURN_IF_ERROR(reader->Open(path, std::move(name), options));
    return reader;
  }

  absl::StatusOr<std::unique_ptr<TableWriter>> Create(TableOutput output) const override {
    LARDER_ASSIGN_OR_RETURN(TextOutput file, TextOutput::Create(output.path));
    auto writer = std::make_unique<FileWriter>(output.path, std::move(file));
    LARDER_RETURN_IF_ERROR(writer->Open(output));
    return writer;
  }
};

}  // namespace

absl::StatusOr<const TableFiles*> GetTableFiles() {
  static const absl::NoDestructor<ArrowFiles> files;
  return files.get();
}

}  // namespace larder
