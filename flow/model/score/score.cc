#include "flow/model/score/score.h"

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/io/batches/read_ahead.h"
#include "flow/io/batches/rows.h"
#include "flow/model/score/scoring_input.h"
#include "flow/signature.h"
#include "flow/tensors.h"

namespace larder {
namespace {

// Arrays that were read whole may have different numbers of rows, as when one user is scored
// against many items. The batch then takes its row count from the input that the outputs match.
void CountRowsByOutputs(const Signature& signature, absl::Span<const Tensor> outputs,
                        Batch& batch) {
  if (outputs.empty() || outputs[0].shape().empty()) return;
  const int64_t rows = outputs[0].shape()[0];
  for (size_t i = 0; i < batch.inputs.size(); ++i) {
    const Shape& shape = batch.inputs[i].shape();
    if (signature.inputs[i].row_axis == 0 && !shape.empty() && shape[0] == rows) batch.rows = rows;
  }
}

void RestoreRowAxis(const TensorSpec& spec, Tensor& output) {
  if (output.shape().size() >= spec.axes.size()) return;
  Shape shape = output.shape();
  shape.insert(shape.begin(), 1);
  output = Reshaped(output, std::move(shape));
}

// Runs the batch, and returns its outputs without the rows that were added as padding.
absl::StatusOr<std::vector<Tensor>> Score(const Model& model, Batch& batch, JobObserver& observer) {
  RunOptions options = {.first_row = batch.first_row,
                        .should_stop = [&] { return observer.ShouldStop(); }};
  absl::StatusOr<std::vector<Tensor>> outputs = model.Run(batch.inputs, options);
  // The error numbers the rows as if they were consecutive. Running again with another `first_row`
  // gives a message with the blamed row's true number.
  if (const int64_t row = BlamedRow(outputs.status()).value_or(0);
      row > 0 && row < std::ssize(batch.picked_rows)) {
    options.first_row = batch.RowInInput(row) - row;
    outputs = model.Run(batch.inputs, options);
  }
  if (absl::IsResourceExhausted(outputs.status()) && batch.rows > 1) {
    return absl::ResourceExhaustedError(absl::StrCat(
        outputs.status().message(), "; a --batch_size below ", batch.rows, " takes less"));
  }
  if (!outputs.ok()) return outputs;
  if (batch.whole) CountRowsByOutputs(model.signature(), *outputs, batch);
  // The graph squeezes away the row axis of a batch of one row, and the sink needs that axis back.
  if (!batch.whole && batch.rows + batch.padding == 1 && model.signature().squeezes_one_row) {
    for (size_t i = 0; i < outputs->size(); ++i)
      RestoreRowAxis(model.signature().outputs[i], (*outputs)[i]);
  }
  for (size_t i = 0; batch.padding > 0 && i < outputs->size(); ++i) {
    LARDER_ASSIGN_OR_RETURN(const Tensor all, AsRows(model.signature().outputs[i], (*outputs)[i],
                                                     batch.rows + batch.padding));
    (*outputs)[i] = all.Rows(0, batch.rows);
  }
  return outputs;
}

std::string ProgressText(int64_t rows, double fraction, std::chrono::duration<double> elapsed) {
  std::string text =
      absl::StrFormat("%d rows, %.0f a second", rows, static_cast<double>(rows) / elapsed.count());
  if (fraction > 0) {
    absl::StrAppendFormat(&text, "; %.0f%% done, %.0f s left", 100 * fraction,
                          elapsed.count() * (1 - fraction) / fraction);
  }
  return text;
}

}  // namespace

absl::Status ScoreBatch(const Model& model, const BatchSource& source, Batch& batch,
                        BatchSink& sink, JobObserver& observer) {
  if (observer.ShouldStop()) return absl::CancelledError("interrupted");
  const absl::StatusOr<std::vector<Tensor>> outputs = Score(model, batch, observer);
  if (absl::IsCancelled(outputs.status())) return absl::CancelledError("interrupted");
  if (!outputs.ok()) return Annotate(outputs.status(), PlaceOf(outputs.status(), source, batch));
  return sink.Write(batch, *outputs);
}

absl::StatusOr<int64_t> ScoreAll(const Model& model, BatchSource& source, BatchSink& sink,
                                 JobObserver& observer, RunStats* stats) {
  const auto start = std::chrono::steady_clock::now();
  ReadAhead batches(source, [&](const Batch& coming) { model.Prefetch(coming.inputs); });
  int64_t rows = 0;
  for (int64_t count = 1;; ++count) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, batches.Next());
    if (!batch.has_value()) return rows;
    LARDER_RETURN_IF_ERROR(ScoreBatch(model, source, *batch, sink, observer));
    rows += batch->rows;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (stats != nullptr)
      AddProgress(count, rows, elapsed.count(), [&] { return model.Tables(); }, *stats);
    const double fraction = batch->fraction_read;
    observer.OnProgress([&] { return ProgressText(rows, fraction, elapsed); });
  }
}

}  // namespace larder
