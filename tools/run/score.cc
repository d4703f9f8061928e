#include "tools/run/score.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/sched/tensors.h"
#include "flow/signature.h"
#include "tools/batches/read_ahead.h"
#include "tools/batches/rows.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

// Where in the input a failed run should send the user.
std::string PlaceOf(const absl::Status& failure, const BatchSource& source, const Batch& batch) {
  if (batch.lines.empty()) return source.name();
  const int64_t row = BlamedRow(failure).value_or(batch.rows == 1 ? 0 : -1);
  if (row >= 0 && row < batch.rows) return absl::StrCat(source.name(), ": line ", batch.lines[row]);
  return absl::StrCat(source.name(), ": lines ", batch.lines.front(), " to ", batch.lines.back());
}

// With copies of its last row.
absl::StatusOr<Tensor> Lengthened(const Tensor& input, int64_t rows) {
  Shape shape = input.shape();
  const int64_t given = std::exchange(shape[0], rows);
  LARDER_ASSIGN_OR_RETURN(Tensor longer, Tensor::Allocate(input.type(), std::move(shape)));
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t source = std::min(row, given - 1);
    sched::CopyElements(input.Rows(source, source + 1), longer.Rows(row, row + 1).data());
  }
  return longer;
}

// A model that was exported for one batch size gets a file's last, shorter batch padded.
absl::StatusOr<std::vector<Tensor>> Score(const Model& model, const RowLayout& layout,
                                          const Batch& batch) {
  const RunOptions options = {.first_row = batch.first_row};
  const int64_t rows = layout.fixed_rows.value_or(0);
  if (batch.whole || batch.rows == 0 || batch.rows >= rows || !model.signature().bags.empty()) {
    return model.Run(batch.inputs, options);
  }
  std::vector<Tensor> inputs = batch.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (layout.inputs[i].kind == InputRole::kShared) continue;
    LARDER_ASSIGN_OR_RETURN(inputs[i], Lengthened(inputs[i], rows));
  }
  LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, model.Run(inputs, options));
  for (size_t i = 0; i < outputs.size(); ++i) {
    LARDER_ASSIGN_OR_RETURN(const Tensor all,
                            AsRows(model.signature().outputs[i], outputs[i], rows));
    outputs[i] = all.Rows(0, batch.rows);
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

absl::StatusOr<int64_t> ScoreAll(const Model& model, BatchSource& source, BatchSink& sink) {
  const auto start = std::chrono::steady_clock::now();
  ReadAhead batches(source, [&](const Batch& coming) { model.Prefetch(coming.inputs); });
  const RowLayout layout = RowLayout::Of(model.signature());
  Progress progress;
  int64_t rows = 0;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, batches.Next());
    if (!batch.has_value()) return rows;
    const absl::StatusOr<std::vector<Tensor>> outputs = Score(model, layout, *batch);
    if (!outputs.ok()) return Annotate(outputs.status(), PlaceOf(outputs.status(), source, *batch));
    LARDER_RETURN_IF_ERROR(sink.Write(*batch, *outputs));
    rows += batch->rows;
    const double fraction = batch->fraction_read;
    progress.Update(
        [&] { return ProgressText(rows, fraction, std::chrono::steady_clock::now() - start); });
  }
}

}  // namespace larder
