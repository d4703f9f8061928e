// A table that is about to be scored: a stream of Arrow record batches, or one file or many. A
// caller can see which inputs it feeds before table_source.h turns it into batches.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_INPUT_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_INPUT_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/formats/arrow/exchange.h"
#include "flow/io/tables/table.h"
#include "flow/signature.h"

namespace larder {

// A stream that nothing has been read from.
struct ArrowTable {
  // The name by which error messages refer to the table.
  std::string name = "table";
  ArrowStream stream;
};

// Owns its stream or the open part, and reads only the columns that the signature and the options
// may use. Not thread-safe. Errors name the part.
class TableInput {
 public:
  using Opener = std::function<absl::StatusOr<std::unique_ptr<TableReader>>(size_t part)>;

  // InvalidArgument unless the stream's arrays are record batches.
  static absl::StatusOr<TableInput> Of(ArrowTable table, const Signature& signature,
                                       const SourceOptions& options);
  // Opens the first part. `parts` has their names.
  static absl::StatusOr<TableInput> Open(std::vector<std::string> parts, Opener open,
                                         const Signature& signature, const SourceOptions& options);

  const std::vector<std::string>& parts() const { return parts_; }
  // The name of the whole.
  std::string name() const;
  // The current part, and its position.
  const TableInfo& info() const { return reader_->info(); }
  size_t part() const { return part_; }

  // Whether `input` has a binding, or the part has a column for it.
  bool Feeds(const TensorSpec& input) const;
  // The rank that its columns give to an input that declares none.
  absl::StatusOr<int> RankOf(const TensorSpec& input);

  // Returns the part's next block with rows, or nullopt at its end.
  absl::StatusOr<std::optional<TableBlock>> NextBlock();
  // Moves to the next part, and returns false if there is none.
  absl::StatusOr<bool> NextPart();

 private:
  TableInput() = default;

  void SetReader(std::unique_ptr<TableReader> reader);

  std::vector<std::string> parts_;
  Opener open_;
  Signature signature_;
  SourceOptions options_;
  size_t part_ = 0;
  std::unique_ptr<TableReader> reader_;
  std::set<size_t> selected_;
  // A result of NextBlock() that has been looked at ahead of time.
  std::optional<std::optional<TableBlock>> peeked_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_TABLE_INPUT_H_
