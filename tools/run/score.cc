#include "tools/run/score.h"

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/program/signature.h"
#include "tools/batches/read_ahead.h"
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
  Progress progress;
  int64_t rows = 0;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, batches.Next());
    if (!batch.has_value()) return rows;
    const absl::StatusOr<std::vector<Tensor>> outputs =
        model.Run(batch->inputs, {.first_row = batch->first_row});
    if (!outputs.ok()) return Annotate(outputs.status(), PlaceOf(outputs.status(), source, *batch));
    LARDER_RETURN_IF_ERROR(sink.Write(*batch, *outputs));
    rows += batch->rows;
    const double fraction = batch->fraction_read;
    progress.Update(
        [&] { return ProgressText(rows, fraction, std::chrono::steady_clock::now() - start); });
  }
}

}  // namespace larder
