// What the user says about a table's columns, and the parsers of the flags that say it. In each of
// those, "I1..I13" stands for I1, I2, ... I13.
//
// The functions are thread-safe. They return InvalidArgument, naming the flag, for any other form.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_OPTIONS_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_OPTIONS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

// Maps an input's name to the names of its columns, in order.
using ColumnBindings = absl::flat_hash_map<std::string, std::vector<std::string>>;

struct ColumnOptions {
  // If not empty, the file is CSV without a header, and these are the names of all its columns.
  std::vector<std::string> names;
  ColumnBindings bindings;
  // By column, the text that stands in for an empty or null cell.
  std::map<std::string, std::string> fills;
  // The columns of hexadecimal ids.
  std::vector<std::string> hex;
  // By default, the separator is found from the header, and each number shows its decimal mark.
  std::string separator;
  char decimal = '\0';

  friend bool operator==(const ColumnOptions&, const ColumnOptions&) = default;
};

// The flags' values as they are written. A list has been split at its commas.
struct ColumnFlags {
  absl::StatusOr<ColumnOptions> Parse() const;

  std::vector<std::string> columns;  // "label", "I1..I13".
  std::vector<std::string> bind;     // "input=column" starts a binding, and "column" adds to it.
  std::vector<std::string> fill;     // "I1..I13=0".
  std::vector<std::string> hex;
  std::string separator;  // May have escapes, such as \t.
  std::string decimal;
};

// Adds one binding, of an input to its columns or of a range of inputs to a column each.
absl::Status AddBinding(std::string_view inputs, absl::Span<const std::string> columns,
                        ColumnBindings& bindings);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_OPTIONS_H_
