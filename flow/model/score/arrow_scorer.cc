#include "flow/model/score/arrow_scorer.h"

#include <string>
#include <utility>

#include "base/status.h"
#include "flow/io/batches/read_ahead.h"
#include "flow/model/score/score.h"

namespace larder {
namespace {

// Leaves out the one batch that stands for an empty input. Not every model can run zero rows, and
// the schema already says all that is to be said about them.
class WithoutEmptyBatch final : public BatchSource {
 public:
  explicit WithoutEmptyBatch(std::unique_ptr<BatchSource> source)
      : BatchSource(source->info()), source_(std::move(source)) {}

  absl::StatusOr<std::optional<Batch>> Next() override {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, source_->Next());
    if (batch.has_value() && batch->rows == 0) return std::nullopt;
    return batch;
  }

 private:
  std::unique_ptr<BatchSource> source_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ArrowScorer>> ArrowScorer::Open(ArrowTable table,
                                                               std::shared_ptr<const Model> model,
                                                               const SourceOptions& options) {
  std::vector<size_t> kept;
  const TableInfo info = {.schema = table.stream.schema};
  const HeaderIndex header = info.Header();
  for (const std::string& name : options.keep) {
    // A missing column is left for the source to report.
    if (const absl::StatusOr<size_t> column = header.Find(name); column.ok())
      kept.push_back(*column);
  }
  LARDER_ASSIGN_OR_RETURN(
      ScoringInput input,
      OpenScoringInput(std::move(table), std::move(model), options, RowOrder::kGroupedByLength));
  LARDER_ASSIGN_OR_RETURN(ArrowSink sink, ArrowSink::Create(input.model->signature().outputs,
                                                            input.source->info().kept));
  input.source = std::make_unique<WithoutEmptyBatch>(std::move(input.source));
  return std::unique_ptr<ArrowScorer>(
      new ArrowScorer(std::move(input), std::move(sink), std::move(kept)));
}

ArrowScorer::ArrowScorer(ScoringInput input, ArrowSink sink, std::vector<size_t> kept)
    : input_(std::move(input)),
      sink_(std::move(sink)),
      ordered_(InInputOrder(input_.windows, sink_)),
      kept_(std::move(kept)) {}

absl::StatusOr<std::vector<ArrowData>> ArrowScorer::ScoreAll(JobObserver& observer) {
  if (!ending_.has_value())
    ending_ = larder::ScoreAll(*input_.model, *input_.source, *ordered_, observer).status();
  std::vector<ArrowData> scores;
  while (std::optional<ArrowData> next = sink_.Take()) scores.push_back(*std::move(next));
  LARDER_RETURN_IF_ERROR(*ending_);
  return scores;
}

absl::StatusOr<std::optional<ArrowData>> ArrowScorer::Next(JobObserver& observer) {
  while (true) {
    if (std::optional<ArrowData> scores = sink_.Take()) return scores;
    FillQueue();
    if (queue_.empty()) break;
    if (absl::Status status = ScoreOldest(observer); !status.ok()) {
      ending_ = std::move(status);
      queue_.clear();
    }
  }
  LARDER_RETURN_IF_ERROR(*ending_);
  return std::nullopt;
}

void ArrowScorer::FillQueue() {
  while (!ending_.has_value() && queue_.size() <= ReadAhead::kBatchesAhead) {
    absl::StatusOr<std::optional<Batch>> next = input_.source->Next();
    if (!next.ok() || !next->has_value()) {
      ending_ = next.status();
      return;
    }
    if (!queue_.empty()) input_.model->Prefetch((*next)->inputs);
    queue_.push_back(**std::move(next));
  }
}

absl::Status ArrowScorer::ScoreOldest(JobObserver& observer) {
  Batch batch = std::move(queue_.front());
  queue_.pop_front();
  return ScoreBatch(*input_.model, *input_.source, batch, *ordered_, observer);
}

}  // namespace larder
