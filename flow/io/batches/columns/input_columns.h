// Chooses the columns that feed each input of a model, by the rules of docs/reference/columns.md.
//
// The types are plain values, and the functions are thread-safe. A missing column is NotFound, and
// any other misfit is InvalidArgument unless a function's comment says otherwise.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_INPUT_COLUMNS_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_INPUT_COLUMNS_H_

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/columns/column_options.h"
#include "flow/io/batches/columns/row_shape.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/tables/header_index.h"
#include "flow/row_form.h"
#include "flow/signature.h"

namespace larder {

// Returns the names of the columns that should feed one input. The header need not have them.
std::vector<std::string> ColumnNames(const TensorSpec& input, const ColumnBindings& bindings,
                                     const HeaderIndex& header);

// The same for all the inputs that need columns.
std::vector<std::string> WantedColumns(const Signature& signature, const ColumnBindings& bindings,
                                       const HeaderIndex& header);

// Whether `input` has a binding, or the header has a column for it.
bool HasColumns(const TensorSpec& input, const ColumnBindings& bindings, const HeaderIndex& header);

// Returns the positions of all columns that may feed an input, optional inputs included. A reader
// need not decode any other column.
std::set<size_t> ColumnsInUse(const Signature& signature, const ColumnBindings& bindings,
                              const HeaderIndex& header);

struct BoundColumn {
  size_t position = 0;
  std::optional<std::string> fill;
  bool is_hex = false;
};

// An input that is filled from columns.
struct BoundInput {
  size_t input = 0;  // A position among the inputs in row form.
  RowShape shape;
  std::vector<BoundColumn> columns;
  // Whether each column holds single values, since there are several or they are numbered.
  bool is_spread = false;
};

// A bag's offsets have no columns of their own. Its lengths may have one, for checking the lists.
// Also fails as CheckSplittable does, and with Unimplemented for an optional input's column.
absl::StatusOr<std::vector<BoundInput>> BindColumns(const RowForm& form, const HeaderIndex& header,
                                                    const SourceOptions& options);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_INPUT_COLUMNS_H_
