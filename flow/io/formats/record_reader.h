// The interface that the CSV and JSON readers share: a text file as a sequence of records, each
// with a cell for every named column.
//
// A reader owns its file and the text of the current record, which a TextRecord only borrows.

#ifndef LARDER_FLOW_IO_FORMATS_RECORD_READER_H_
#define LARDER_FLOW_IO_FORMATS_RECORD_READER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/formats/nested_list.h"

namespace larder {

inline constexpr size_t kMaxTextRecordBytes = size_t{16} << 20;
inline constexpr size_t kMaxColumns = 100'000;
// The header must lie within this many lines (in JSON, records) and bytes of the file's start.
inline constexpr int kMaxHeaderLine = 100;
inline constexpr size_t kHeaderSearchBytes = size_t{1} << 20;

enum class CellKind : uint8_t {
  kText,  // Any CSV cell, or a JSON string. The cell is its value.
  // For these three, the cell is the JSON as it was written.
  kNumberOrBool,
  kList,
  kObject,
  // For these two, the cell is empty.
  kNull,
  kAbsent,
};

struct TextRecord {
  CellKind kind(size_t column) const { return kinds.empty() ? CellKind::kText : kinds[column]; }

  // The line on which the record starts, counted from 1.
  int64_t line = 0;
  // Each span has an entry for each column, except that `kinds` and `lists` are empty for CSV.
  absl::Span<const std::string_view> cells;
  absl::Span<const CellKind> kinds;
  absl::Span<const NestedList> lists;
  // In JSON, the names of the record's fields that are not columns, because the file's first
  // records lack them.
  absl::Span<const std::string_view> late_fields;
};

// A reader's memory does not grow with the file. Error messages start with the file's name and the
// line. Not thread-safe.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  virtual const std::string& name() const = 0;
  // The columns' names.
  virtual const std::vector<std::string>& header() const = 0;
  // From 0 to 1, or 0 throughout for a pipe.
  virtual double fraction_read() const = 0;

  // Moves to the next record, past blank lines; false at the end. InvalidArgument for a record
  // that is malformed or past the limits.
  virtual absl::StatusOr<bool> Next() = 0;

  // The current record. Valid until Next() is called or the reader is moved.
  virtual TextRecord record() const = 0;
  // The position of the current record for an error message, as in "FILE: line 7". Before the first
  // record, the position of the header.
  virtual std::string Place() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_RECORD_READER_H_
