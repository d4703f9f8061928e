// The scoring loop: it runs a model on each batch of a source, and writes the outputs to a sink.
// The loop keeps no reference to its arguments. Nothing else may use the source or the sink while
// the loop runs.

#ifndef LARDER_FLOW_MODEL_SCORE_SCORE_H_
#define LARDER_FLOW_MODEL_SCORE_SCORE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/model/model.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/report/stats.h"

namespace larder {

// Writes the outputs of every batch and returns the number of rows, without committing the sink.
// While one batch runs, the next is read and its table rows are fetched. Cancelled if the observer
// asks to stop. Otherwise fails as the source, Model::Run and the sink do. Fills in the
// `progress` of `stats`, if that is not null.
absl::StatusOr<int64_t> ScoreAll(const Model& model, BatchSource& source, BatchSink& sink,
                                 JobObserver& observer, RunStats* stats = nullptr);

// One step of that loop, for a caller that reads the batches itself: runs a batch of `source`, and
// writes its outputs.
absl::Status ScoreBatch(const Model& model, const BatchSource& source, Batch& batch,
                        BatchSink& sink, JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_SCORE_H_
