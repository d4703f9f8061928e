// Chooses the columns that feed each input of a model, by the rules of docs/reference/formats.md.
// Every source with named columns uses these rules, whatever its format.
//
// The types are plain values, and the functions are thread-safe. A missing column is NotFound, and
// any other misfit is InvalidArgument unless a function's comment says otherwise.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_INPUT_COLUMNS_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_INPUT_COLUMNS_H_

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/io/batches/columns/column_binding.h"
#include "flow/io/batches/columns/row_shape.h"
#include "flow/io/batches/rows.h"
#include "flow/io/batches/source_options.h"
#include "flow/signature.h"

namespace larder {

// Returns the names of the columns that should feed one input. The header need not have them.
std::vector<std::string> ColumnNames(const TensorSpec& input, const ColumnBindings& bindings,
                                     const HeaderIndex& header);

// The same for an input that declares no rank, and so may take numbered columns.
std::vector<std::string> ColumnNamesAtAnyRank(const TensorSpec& input,
                                              const ColumnBindings& bindings,
                                              const HeaderIndex& header);

// Whether `input` has a binding, or the header has a column for it.
bool HasColumns(const TensorSpec& input, const ColumnBindings& bindings, const HeaderIndex& header);

// Returns the positions of all columns that may feed an input, optional inputs included. A reader
// need not decode any other column.
std::set<size_t> ColumnsInUse(const Signature& signature, const ColumnBindings& bindings,
                              const HeaderIndex& header);

// An input that is filled from columns. A bag's offsets have no columns of their own.
struct BoundInput {
  size_t input = 0;  // A position in Signature::inputs.
  RowShape shape;
  std::vector<size_t> columns;
  // Whether the columns were found by their numbers, so that each holds single values.
  bool is_numbered = false;
  // The position of the first BoundInput that shares this one's bag offsets, which may be this one.
  size_t leader = 0;
};

struct BoundColumns {
  std::vector<BoundInput> inputs;
  // The columns of SourceOptions::keep, and the columns that feed no input.
  std::vector<size_t> kept;
  std::set<size_t> unread;
};

// The parts of error messages that depend on the source's format.
struct ColumnAdvice {
  // What to do with a model whose inputs columns cannot feed.
  std::string_view use_arrays;
  // Follows the message for a missing column.
  std::string_view column_is_missing;
};

// Checks that a table could feed the model at all. Fails as CheckSplittable does, too.
absl::Status CheckTakesColumns(const Signature& signature, const RowLayout& layout,
                               const ColumnBindings& bindings, const ColumnAdvice& advice);

absl::StatusOr<BoundColumns> BindColumns(absl::Span<const TensorSpec> inputs,
                                         const RowLayout& layout, const HeaderIndex& header,
                                         const SourceOptions& options, const ColumnAdvice& advice);

// The error for a row whose lists differ in length, although their inputs share bag offsets.
absl::Status RefuseUnequalBags(const TensorSpec& leader, const TensorSpec& other);

// Returns the offsets input of a batch of bags. `bounds` has the number of values before each row
// and after the last.
absl::StatusOr<Tensor> BagOffsets(absl::Span<const int64_t> bounds, DType type, bool has_end,
                                  int64_t first_row);

// The most rows in a batch: the options' size, or else the size that the model was exported for,
// or else kDefaultBatchSize.
int64_t BatchSizeFor(const SourceOptions& options, const RowLayout& layout);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_INPUT_COLUMNS_H_
