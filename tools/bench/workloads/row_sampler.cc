#include "tools/bench/workloads/row_sampler.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/rows.h"

namespace larder {
namespace {

constexpr size_t kMaxRows = 65536;

void LetRowsVary(int64_t fixed_rows, std::vector<TensorSpec>& specs) {
  for (TensorSpec& spec : specs) {
    if (spec.row_axis.has_value() && !spec.axes.empty() &&
        spec.axes[*spec.row_axis].size == fixed_rows)
      spec.axes[*spec.row_axis] = {.name = "rows"};
  }
}

}  // namespace

absl::StatusOr<RowSampler> RowSampler::Open(const std::string& path, Signature signature) {
  if (std::ranges::count(signature.inputs, DType::kString, &TensorSpec::type) > 0)
    return absl::FailedPreconditionError("the model takes strings");
  RowSampler sampler(signature);
  // The sample is read one row at a time, also for a model that takes only one batch size.
  if (const std::optional<int64_t> fixed = FixedRowsOf(signature)) {
    LetRowsVary(*fixed, signature.inputs);
    LetRowsVary(*fixed, signature.outputs);
  }
  LARDER_ASSIGN_OR_RETURN(const Location location, Location::ForInput(path));
  LARDER_ASSIGN_OR_RETURN(const auto source, OpenSource(location, signature, {.batch_size = 1}));
  while (sampler.rows_.size() < kMaxRows) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, source->Next());
    if (!batch.has_value() || batch->rows != 1) break;
    sampler.rows_.push_back(std::move(batch->inputs));
  }
  if (sampler.rows_.empty()) return absl::InvalidArgumentError(absl::StrCat(path, " has no rows"));
  return sampler;
}

std::vector<Tensor> RowSampler::NextBatch(int64_t rows) {
  std::vector<const std::vector<Tensor>*> drawn(rows);
  std::ranges::generate(drawn, [&] { return &rows_[random_() % rows_.size()]; });
  return form_.Join(drawn).value();
}

}  // namespace larder
