// Opens a CSV or JSON file and reads the names of its columns. A caller can then see which inputs
// the file feeds before it turns the file into a source with OpenTextSource.
//
// A TextFile owns its reader and the open file, and is not thread-safe. Malformed text is
// InvalidArgument, and every error message names the file.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_TEXT_FILE_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_TEXT_FILE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/batches/columns/column_binding.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/formats/csv/csv_reader.h"
#include "flow/io/formats/record_reader.h"
#include "flow/signature.h"

namespace larder {

struct TextFile {
  // Whether `input` has a binding, or the file has a column with its name.
  bool Feeds(const TensorSpec& input, const ColumnBindings& bindings) const;

  // The rank that `input` would have in a batch of rows like the first record. Reads the first
  // record if that has not been done yet.
  absl::StatusOr<int> RankOf(const TensorSpec& input, const ColumnBindings& bindings);

  std::unique_ptr<RecordReader> reader;
  // Points to `reader` if the file is CSV, and is null for JSON.
  const CsvReader* csv = nullptr;
  // Whether the reader is at the first record already.
  bool has_record = false;
};

// "-" is standard input. JSON is recognised by how the text starts, or by the extension. The names
// of the signature's inputs help to find the header of a CSV file.
absl::StatusOr<TextFile> OpenTextFile(const std::string& path, const Signature& signature,
                                      const SourceOptions& options);

// Returns the names of the columns that should feed the inputs. The header need not have them.
std::vector<std::string> WantedColumns(absl::Span<const TensorSpec> inputs,
                                       const ColumnBindings& bindings, const HeaderIndex& header);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_TEXT_FILE_H_
