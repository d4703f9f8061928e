// The readers and writers of each format, which file_reader.cc and file_writer.cc choose among.
// They throw as arrow_calls.h describes, and their messages do not name the file.

#ifndef LARDER_FLOW_IO_TABLES_FILES_FORMATS_H_
#define LARDER_FLOW_IO_TABLES_FILES_FORMATS_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "flow/io/tables/files/text_input.h"
#include "flow/io/tables/table.h"

namespace larder {

// Leaves its name, and each block's first row, for the caller to fill in.
class FormatReader : public TableReader {
 public:
  const TableInfo& info() const final { return info_; }

 protected:
  TableInfo info_;
};

absl::StatusOr<std::unique_ptr<FormatReader>> OpenCsv(std::unique_ptr<TextInput> input,
                                                      const TextOptions& options);
absl::StatusOr<std::unique_ptr<FormatReader>> OpenJson(std::unique_ptr<TextInput> input,
                                                       const TextOptions& options);
std::unique_ptr<FormatReader> OpenParquet(std::shared_ptr<arrow::io::RandomAccessFile> file);
std::unique_ptr<FormatReader> OpenArrowFile(std::shared_ptr<arrow::io::RandomAccessFile> file);
std::unique_ptr<FormatReader> OpenArrowStream(std::shared_ptr<ByteInput> stream);

class FormatWriter {
 public:
  virtual ~FormatWriter() = default;

  virtual absl::Status Write(const arrow::RecordBatch& rows) = 0;
  // Writes what is left, but does not close the stream.
  virtual void Finish() = 0;
};

std::unique_ptr<FormatWriter> CreateTextWriter(const TableOutput& output,
                                               std::shared_ptr<arrow::io::OutputStream> stream);
std::unique_ptr<FormatWriter> CreateColumnarWriter(const TableOutput& output,
                                                   const arrow::Schema& schema,
                                                   std::shared_ptr<arrow::io::OutputStream> stream);

// For a column with kJsonColumnMetadata, a string's value and any other value as it was written.
std::string PlainTextOfJson(std::string_view cell);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_FORMATS_H_
