// Opens a file or an Arrow table for scoring, and chooses batches that give the same scores as the
// whole input would. Rows are split or padded only where that is safe, or where the user asks for
// it.

#ifndef LARDER_FLOW_MODEL_SCORE_SCORING_INPUT_H_
#define LARDER_FLOW_MODEL_SCORE_SCORING_INPUT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/columns/table_input.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/source_options.h"
#include "flow/model/model.h"
#include "flow/model/score/length_groups.h"

namespace larder {

struct ScoringInput {
  // The model as specialised for this file, to the optional inputs and the ranks that the file has.
  std::shared_ptr<const Model> model;
  // Gives batches that are ready for that model, and may be padded.
  std::unique_ptr<BatchSource> source;
  // For InInputOrder, through which the outputs of grouped rows must be written.
  std::shared_ptr<RowWindows> windows;
};

// Whether independent rows with sequences of one length may be brought together; see
// length_groups.h.
enum class RowOrder : uint8_t { kAsRead, kGroupedByLength };

// The rows are split into batches if `options` give a batch size, if the model was exported for a
// fixed batch size, or if the rows are proved independent. Otherwise the file is one batch, or
// FailedPrecondition says why it cannot be. A batch is padded only if `options` give a batch size
// or the rows are proved independent. Also fails as OpenSource and Model::WithInputs do.
absl::StatusOr<ScoringInput> OpenScoringInput(const Location& input,
                                              std::shared_ptr<const Model> model,
                                              SourceOptions options,
                                              RowOrder order = RowOrder::kAsRead);

// The same for a stream of record batches, which fails as OpenTableSource does. If `options` say
// that the table is only a part, its rows count as split already.
absl::StatusOr<ScoringInput> OpenScoringInput(ArrowTable table, std::shared_ptr<const Model> model,
                                              SourceOptions options,
                                              RowOrder order = RowOrder::kAsRead);

// Names the file, and the line or lines, that a failed batch's error should point to.
std::string PlaceOf(const absl::Status& failure, const BatchSource& source, const Batch& batch);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_SCORING_INPUT_H_
