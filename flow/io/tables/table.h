// The interfaces through which every table is read and written: as Arrow record batches, whatever
// its format. files/ implements them on the Arrow library, which these headers do not need.
//
// A reader or a writer owns its file, and is not thread-safe. Its error messages name the file.

#ifndef LARDER_FLOW_IO_TABLES_TABLE_H_
#define LARDER_FLOW_IO_TABLES_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/io/formats/arrow/data.h"
#include "flow/io/tables/header_index.h"

namespace larder {

// The metadata of a column whose strings are JSON values as they were written, or empty for null.
// It is in the encoding of Arrow's C interface.
inline constexpr std::string_view kJsonColumnMetadata("\1\0\0\0\13\0\0\0larder:json\0\0\0\0", 23);

inline constexpr size_t kMaxNesting = 16;

// Consecutive rows of a table.
struct TableBlock {
  // A record batch. A column that was not selected may have no buffers.
  ArrowData rows;
  int64_t first_row = 0;
  // In a text file, the line on which each row starts, unless the rows share their lines.
  std::vector<int64_t> lines;
  // From 0 to 1, or 0 if unknown.
  double fraction_read = 0;
};

struct TableInfo {
  // Borrows the schema's names.
  HeaderIndex Header() const;

  std::string name;
  ArrowField schema;
  // Whether the table is text, so that every column has strings, which may spell numbers and lists.
  bool is_text = false;
  // For text, whether it comes from a program that writes no point between thousands.
  bool trusts_point = true;
  // For the columnar formats that record it.
  std::optional<int64_t> rows;
  // The name of a pandas index that the file describes as a range, and holds in no column.
  std::string range_index;
};

class TableReader {
 public:
  virtual ~TableReader() = default;

  virtual const TableInfo& info() const = 0;

  // Returns the next rows, or nullopt at the end. Only `columns` are decoded, which must be the
  // same at each call. Do not call Next() again after the end or an error.
  virtual absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& columns) = 0;
};

class TableWriter {
 public:
  virtual ~TableWriter() = default;

  virtual absl::Status Write(ArrowData record_batch) = 0;
  // A file appears only now, and whole. A stream has had its rows as they were written.
  virtual absl::Status Commit() = 0;
};

// What a reader needs to know if the file is text.
struct TextOptions {
  // If not empty, the file is CSV without a header, and these are the names of all its columns.
  std::vector<std::string> columns;
  // If empty, it is found from the header. A space stands for any run of spaces.
  std::string separator;
  // Returns the names that the caller would look for in this header. In CSV, the line that has most
  // of them is the header. In JSON, a wanted field must not first occur late.
  std::function<std::vector<std::string>(const HeaderIndex&)> wanted;
  // Whether a record of empty cells is a row, or is passed over.
  std::function<bool(const HeaderIndex&)> takes_empty_rows;
};

enum class TableFormat : uint8_t { kCsv, kTsv, kJsonLines, kParquet, kArrowFile, kArrowStream };
enum class Compression : uint8_t { kNone, kGzip, kZstd };

struct TableOutput {
  std::string path;  // "-" is standard output.
  TableFormat format = TableFormat::kCsv;
  Compression compression = Compression::kNone;  // Only for text.
  ArrowField schema;
  // The columns from this one on hold dense tensors. CSV gives each of their elements a column.
  size_t first_tensor = 0;
};

// Opens and creates files. It is thread-safe.
class TableFiles {
 public:
  virtual ~TableFiles() = default;

  // Finds the format from the file's first bytes. "-" is standard input. Messages call the file
  // `name`. A damaged file is DataLoss or InvalidArgument, and one that needs too much memory is
  // ResourceExhausted.
  virtual absl::StatusOr<std::unique_ptr<TableReader>> Open(const std::string& path,
                                                            std::string name,
                                                            const TextOptions& options) const = 0;

  // Fails with the file system's error, or with DataLoss for a type that the format cannot hold.
  virtual absl::StatusOr<std::unique_ptr<TableWriter>> Create(TableOutput output) const = 0;
};

// Thread-safe. //flow/io/tables/files defines this function. A program that must not load Arrow
// until it is needed defines it instead, as the Python package does.
absl::StatusOr<const TableFiles*> GetTableFiles();

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_TABLE_H_
