// Merging requests into one batch, and splitting its results.

#ifndef LARDER_FLOW_SCHED_STAGE_MERGER_H_
#define LARDER_FLOW_SCHED_STAGE_MERGER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder::sched {

// All inputs are of the signature's types and ranks. Thread-safe.
class Merger {
 public:
  using Tensors = std::vector<Tensor>;

  // The signature's bags are valid.
  Merger(Signature signature, int64_t max_rows);

  // The request's rows, if it may be merged. It may not if the model's rows are not independent or
  // are fixed in number, if it has no rows or fills a batch, or if its sizes or offsets are so odd
  // that neighbours could change its answer or hide its error. One row whose axis the model would
  // squeeze is such a case.
  std::optional<int64_t> MergeableRows(const Tensors& inputs) const;

  // Whether two mergeable requests agree in all but their first axes.
  static bool Match(const Tensors& a, const Tensors& b);

  // Takes matching requests of at most `max_rows` in all. Fails only for lack of memory.
  absl::StatusOr<Tensors> Merge(absl::Span<const Tensors* const> requests) const;

  // Each request's rows of the outputs, uncopied. Empty if an output has other rows.
  static std::optional<std::vector<Tensors>> Split(const Tensors& outputs,
                                                   absl::Span<const int64_t> rows);

 private:
  bool HasPlainOffsets(const BagSpec& bag, const Tensors& inputs) const;
  bool NamedLengthsAgree(const Tensors& inputs) const;

  const Signature signature_;
  const int64_t max_rows_;
  // By input: a bag that it is the offsets of; whether it is a bag's values; and the first input
  // whose first axis has the same name.
  std::vector<std::optional<BagSpec>> offsets_of_;
  std::vector<bool> is_values_;
  std::vector<size_t> as_long_as_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_MERGER_H_
