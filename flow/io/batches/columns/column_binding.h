// Names the columns of a table: parses --bind and --columns, and finds columns in a header by name.
//
// The functions keep no state, and a HeaderIndex is immutable, so all are thread-safe. A
// HeaderIndex borrows the header's text. Each function's comment gives its errors.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_BINDING_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_BINDING_H_

#include <cstddef>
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

// Parses the comma-separated parts of --bind: "input=column" starts a binding, and "column" adds a
// column to the latest binding. "I1..I13" stands for I1, I2, ... I13, on either side of the '='.
// InvalidArgument for any other form.
absl::StatusOr<ColumnBindings> ParseBindings(absl::Span<const std::string> parts);

// Adds one binding, of an input to its columns or of a range of inputs to a column each. `inputs`
// and each of `columns` is a name or a range. Fails as ParseBindings does.
absl::Status AddBinding(std::string_view inputs, absl::Span<const std::string> columns,
                        ColumnBindings& bindings);

// Parses the comma-separated parts of --columns: names, and ranges such as "I1..I13".
// InvalidArgument for an empty name, a malformed range or too many columns.
absl::StatusOr<std::vector<std::string>> ParseColumns(absl::Span<const std::string> parts);

// Returns `name` in lower case, without surrounding spaces or a leading '#', and with underscores
// in place of spaces and hyphens.
std::string NormalizedName(std::string_view name);

// Finds columns by name. An exact match wins, and otherwise names are compared by NormalizedName.
class HeaderIndex {
 public:
  // `noun` is the word that error messages use for a column. `noun` and the text of `cells` must
  // outlive the index.
  explicit HeaderIndex(absl::Span<const std::string_view> cells, std::string_view noun = "column");

  size_t size() const { return cells_.size(); }
  std::string_view noun() const { return noun_; }
  // How error messages refer to a column: "column 'age'".
  std::string LabelOf(size_t column) const;

  bool Contains(std::string_view name) const;

  // Returns the column's position. NotFound, listing the header, if no column matches;
  // InvalidArgument if two columns match equally well.
  absl::StatusOr<size_t> Find(std::string_view name) const;

  // Returns the consecutive names "`name`_0", "`name`_1" and so on that the header has, starting
  // from 0 or 1. If the numbering has a gap, `with_gap` also adds the first missing name, so that
  // looking it up reports the gap.
  std::vector<std::string> NumberedColumns(std::string_view name, bool with_gap) const;

 private:
  std::vector<std::string_view> cells_;
  std::string_view noun_;
  absl::flat_hash_map<std::string, std::vector<size_t>> positions_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_BINDING_H_
