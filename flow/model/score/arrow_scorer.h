// Scores a stream of Arrow record batches, and gives the scores as record batches. This is all that
// Python's `predict` does besides converting its arguments.

#ifndef LARDER_FLOW_MODEL_SCORE_ARROW_SCORER_H_
#define LARDER_FLOW_MODEL_SCORE_ARROW_SCORER_H_

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/columns/arrow_sink.h"
#include "flow/io/batches/columns/table_input.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/formats/arrow/data.h"
#include "flow/model/model.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/score/scoring_input.h"

namespace larder {

// Owns the stream and shares the model. The record batches that it returns have the input's rows in
// order, and may outlive it. Call either ScoreAll() once, or Next() repeatedly. Both fail as the
// source, Model::Run and the sink do, or with Cancelled if the observer asks to stop. Every later
// call then fails alike. Not thread-safe.
class ArrowScorer {
 public:
  // Binds the columns, but reads no rows. Fails as OpenScoringInput and ArrowSink::Create do.
  static absl::StatusOr<std::unique_ptr<ArrowScorer>> Open(ArrowTable table,
                                                           std::shared_ptr<const Model> model,
                                                           const SourceOptions& options = {});

  ArrowScorer(const ArrowScorer&) = delete;
  ArrowScorer& operator=(const ArrowScorer&) = delete;

  // The kept columns, and then the model's outputs, as arrow_sink.h describes them.
  const ArrowField& schema() const { return sink_.schema(); }
  // The positions of the kept columns in the input.
  const std::vector<size_t>& kept() const { return kept_; }

  // Scores all rows, while another thread reads the stream.
  absl::StatusOr<std::vector<ArrowData>> ScoreAll(JobObserver& observer);

  // Returns the next scores, or nullopt at the end. It reads a few batches ahead, so that their
  // table rows are fetched meanwhile, and further where it groups rows by length. It reads only on
  // the calling thread and during the call, so it suits a producer that is tied to that thread or
  // needs the caller's locks.
  absl::StatusOr<std::optional<ArrowData>> Next(JobObserver& observer);

 private:
  ArrowScorer(ScoringInput input, ArrowSink sink, std::vector<size_t> kept);

  void FillQueue();
  absl::Status ScoreOldest(JobObserver& observer);

  ScoringInput input_;
  ArrowSink sink_;
  std::unique_ptr<BatchSink> ordered_;  // Writes to `sink_`.
  std::vector<size_t> kept_;

  // The batches that have been read but not scored. Once the source has ended or failed, `ending_`
  // holds what to report after those batches.
  std::deque<Batch> queue_;
  std::optional<absl::Status> ending_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_ARROW_SCORER_H_
