// Finds a table's columns by name, despite the differences in spelling that people overlook. A
// HeaderIndex is immutable, so everything here is thread-safe.

#ifndef LARDER_FLOW_IO_TABLES_HEADER_INDEX_H_
#define LARDER_FLOW_IO_TABLES_HEADER_INDEX_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

inline constexpr size_t kMaxColumns = 100'000;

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

#endif  // LARDER_FLOW_IO_TABLES_HEADER_INDEX_H_
