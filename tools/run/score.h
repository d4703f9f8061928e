// Scoring a stream of batches.

#ifndef LARDER_TOOLS_RUN_SCORE_H_
#define LARDER_TOOLS_RUN_SCORE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "tools/batches/batch.h"

namespace larder {

// Writes the outputs of every batch and returns the number of rows, without committing the sink.
// While one batch runs, the next is read and its table rows are fetched. Shows progress.
absl::StatusOr<int64_t> ScoreAll(const Model& model, BatchSource& source, BatchSink& sink);

}  // namespace larder

#endif  // LARDER_TOOLS_RUN_SCORE_H_
