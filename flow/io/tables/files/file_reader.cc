#include "flow/io/tables/files/file_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "arrow/io/file.h"
#include "base/path.h"
#include "base/status.h"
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

}  // namespace

absl::StatusOr<std::unique_ptr<TableReader>> OpenTableFile(const std::string& path,
                                                           std::string name,
                                                           const TextOptions& options) {
  auto reader = std::make_unique<FileReader>();
  LARDER_RETURN_IF_ERROR(reader->Open(path, std::move(name), options));
  return reader;
}

}  // namespace larder
