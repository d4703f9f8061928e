// Batches from CSV or JSON. docs/reference/formats.md lists the forms that it reads.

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

// Each record is a row, on the first axis of every input. By default a batch has the rows that the
// model was exported for, or else kDefaultBatchSize. Nothing is padded: a batch ends early where a
// sequence changes its length. Messages name the file, the line and the column.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenTextSource(TextFile file,
                                                            const Signature& signature,
                                                            const SourceOptions& options = {});

// Likewise, after OpenTextFile.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenTextSource(const std::string& path,
                                                            const Signature& signature,
                                                            const SourceOptions& options = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_TEXT_SOURCE_H_
