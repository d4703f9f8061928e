// Opening a CSV or JSON file as far as the names of its columns.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_TEXT_FILE_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_TEXT_FILE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/batches/text/column_binding.h"
#include "flow/io/formats/csv_reader.h"
#include "flow/io/formats/record_reader.h"
#include "flow/signature.h"

namespace larder {

struct TextFile {
  // Whether a binding or a column is meant for this input.
  bool Feeds(const TensorSpec& input, const Bindings& bindings) const;

  // The rank of a batch of rows like the first record, which this reads if need be.
  absl::StatusOr<int> RankOf(const TensorSpec& input, const Bindings& bindings);

  std::unique_ptr<RecordReader> reader;
  // The same reader, or null for JSON.
  const CsvReader* csv = nullptr;
  // Whether the reader is at the first record already.
  bool has_record = false;
};

// "-" is standard input. JSON is told by how the text starts, or by the extension. The signature's
// inputs help to find a CSV file's header.
absl::StatusOr<TextFile> OpenTextFile(const std::string& path, const Signature& signature,
                                      const SourceOptions& options);

// The names of the columns that should feed an input, or all inputs, whether or not the header has
// them.
std::vector<std::string> ColumnNames(const TensorSpec& spec, const Bindings& bindings,
                                     const HeaderIndex& header);
std::vector<std::string> WantedColumns(absl::Span<const TensorSpec> inputs,
                                       const Bindings& bindings, const HeaderIndex& header);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_TEXT_FILE_H_
