// A source that reads a model's inputs from a stream of Arrow record batches. It chooses columns by
// the rules for text files, and converts values by the rules for .npy files.
// docs/reference/python_frames.md lists the types that it reads.
//
// The caller owns the returned source, which owns the stream, copies the signature and is not
// thread-safe. Its batches may share the stream's buffers, and keep them alive. A missing column is
// NotFound, and a bad type or value is InvalidArgument. Messages name the table, the column and the
// row.

#ifndef LARDER_FLOW_IO_BATCHES_ARROW_ARROW_SOURCE_H_
#define LARDER_FLOW_IO_BATCHES_ARROW_ARROW_SOURCE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/columns/column_binding.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/formats/arrow/exchange.h"
#include "flow/signature.h"

namespace larder {

// A stream that nothing has been read from. A caller can see which inputs it feeds before turning
// it into a source.
struct ArrowTable {
  // Whether `input` has a binding, or the table has a column with its name.
  bool Feeds(const TensorSpec& input, const ColumnBindings& bindings) const;

  // The rank that the types of its columns give to an input that declares none.
  absl::StatusOr<int> RankOf(const TensorSpec& input, const ColumnBindings& bindings) const;

  // The columns' names. The index borrows them from the table.
  HeaderIndex Header() const;

  // The name by which error messages refer to the table.
  std::string name = "table";
  ArrowStream stream;
};

// Each row of the table becomes one input row, on the first axis of every input. Batches are cut as
// a text source cuts them, wherever the record batches end. Columns that feed no input may have any
// type and contents. The columns that `options` keep go into Batch::kept_parts.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenArrowSource(ArrowTable table,
                                                             const Signature& signature,
                                                             const SourceOptions& options = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_ARROW_ARROW_SOURCE_H_
