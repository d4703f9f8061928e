// Merges several requests into one batch, by joining their inputs along the row axes and rebasing
// their bags' offsets, and splits the batch's outputs back into each request's rows.

#ifndef LARDER_FLOW_SCHED_STAGE_MERGER_H_
#define LARDER_FLOW_SCHED_STAGE_MERGER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/row_form.h"
#include "flow/signature.h"

namespace larder::sched {

// All inputs that are passed in must have the signature's types and ranks. Thread-safe.
class Merger {
 public:
  using Tensors = std::vector<Tensor>;

  // The signature's bags must refer to valid inputs.
  Merger(Signature signature, int64_t max_rows);
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;

  // Returns the request's number of rows, or nothing if the request must run alone. A request runs
  // alone if the model's rows are not independent or are fixed in number, if the request has no
  // rows or fills a batch, or if merging could change its answer or hide its error. That last case
  // covers inconsistent sizes or offsets, and a single row whose axis the model would squeeze.
  std::optional<int64_t> MergeableRows(const Tensors& inputs) const;

  // Whether two mergeable requests agree in all axes but the row axes, and in the values of the
  // inputs that all rows share.
  bool Match(const Tensors& a, const Tensors& b) const;

  // The requests must Match and have at most `max_rows` rows in all. Fails only for lack of memory.
  absl::StatusOr<Tensors> Merge(absl::Span<const Tensors* const> requests) const;

  // Returns each request's rows of the outputs, as views that share the outputs' memory. Returns
  // nothing if an output's first axis is not the sum of `rows`.
  static std::optional<std::vector<Tensors>> Split(const Tensors& outputs,
                                                   absl::Span<const int64_t> rows);

 private:
  // These take the inputs in row form.
  bool HasPlainOffsets(const BagSpec& bag, const Tensors& inputs) const;
  bool NamedLengthsAgree(const Tensors& inputs) const;

  const RowForm form_;
  const Signature& signature_ = form_.signature();
  const int64_t max_rows_;
  // These are indexed by input. They give a bag whose offsets are in the input, whether the input
  // holds a bag's values, and the first input whose first axis has the same name.
  std::vector<std::optional<BagSpec>> offsets_of_;
  std::vector<bool> is_values_;
  std::vector<size_t> as_long_as_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_MERGER_H_
