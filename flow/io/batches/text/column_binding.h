// Which columns of a text file feed which inputs of a model.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_COLUMN_BINDING_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_COLUMN_BINDING_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

// An input's name, to its columns in order.
using Bindings = absl::flat_hash_map<std::string, std::vector<std::string>>;

// Reads the comma-separated parts of --bind: "input=column" starts a binding, and "column" adds to
// it. "I1..I13" stands for I1, I2, ... I13, on either side. InvalidArgument for any other form.
absl::StatusOr<Bindings> ParseBindings(absl::Span<const std::string> parts);

// Reads the comma-separated parts of --columns: names, and ranges such as "I1..I13".
absl::StatusOr<std::vector<std::string>> ParseColumns(absl::Span<const std::string> parts);

// In lower case, without padding, and with underscores for spaces and hyphens.
std::string NormalizedName(std::string_view name);

// Finds columns by name: exactly or, failing that, whatever the case and padding, and with spaces
// and hyphens for underscores.
class HeaderIndex {
 public:
  // `noun` is what messages call a column. It and the cells' text must outlive the index.
  explicit HeaderIndex(absl::Span<const std::string_view> cells, std::string_view noun = "column");

  bool Contains(std::string_view name) const;

  // NotFound, listing the header; InvalidArgument if two columns fit equally well.
  absl::StatusOr<size_t> Find(std::string_view name) const;

  // "`name`_0", "`name`_1" and so on, from 0 or 1, as far as they go. `with_gap` adds the first
  // that is missing, if later ones are there.
  std::vector<std::string> NumberedColumns(std::string_view name, bool with_gap) const;

 private:
  std::vector<std::string_view> cells_;
  std::string_view noun_;
  absl::flat_hash_map<std::string, std::vector<size_t>> positions_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_COLUMN_BINDING_H_
