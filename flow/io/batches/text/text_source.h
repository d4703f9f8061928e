// A source that reads a model's inputs from a CSV or JSON file. docs/reference/formats.md lists the
// forms that it accepts.
//
// The caller owns the returned source, which owns the file, copies the signature and is not
// thread-safe. Bad text is InvalidArgument and a missing column is NotFound. Messages name the
// file, the line and the column.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_TEXT_SOURCE_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_TEXT_SOURCE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/batches/text/text_file.h"
#include "flow/signature.h"

namespace larder {

// Each record becomes one input row, on the first axis of every input. The default batch size is
// the size that the model was exported for, or else kDefaultBatchSize. Sequences are never padded:
// a batch ends early where a sequence changes its length.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenTextSource(TextFile file,
                                                            const Signature& signature,
                                                            const SourceOptions& options = {});

// Opens the file at `path` with OpenTextFile, and then does the same.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenTextSource(const std::string& path,
                                                            const Signature& signature,
                                                            const SourceOptions& options = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_TEXT_SOURCE_H_
