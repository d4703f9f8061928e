// Runs a batch that needs too much memory at once as consecutive parts, each of some of its rows.

#ifndef LARDER_FLOW_MODEL_BATCH_IN_PARTS_H_
#define LARDER_FLOW_MODEL_BATCH_IN_PARTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/memory/memory_budget.h"
#include "device/tensor.h"
#include "flow/program/executor/memory_need.h"
#include "flow/program/executor/run_control.h"
#include "flow/row_form.h"
#include "flow/signature.h"

namespace larder {

// The most that one part may need. The other half of the budget is for the batch's outputs.
inline int64_t LargestPart(const MemoryBudget& memory) { return memory.largest_claim() / 2; }

// The parts depend only on the inputs and on the budget's capacity, so results are repeatable. The
// budget and the inputs must outlive this object. Thread-safe.
class BatchInParts {
 public:
  using Tensors = std::vector<Tensor>;
  using RunPart = absl::FunctionRef<absl::StatusOr<Tensors>(absl::Span<const Tensor>,
                                                            const program::RunControl&)>;

  // `need` is that of the whole batch. Empty if cutting the batch could change its results, or if
  // its outputs alone are too large.
  static std::optional<BatchInParts> Plan(const Signature& signature,
                                          absl::Span<const Tensor> inputs,
                                          const program::MemoryNeed& need, MemoryBudget& memory);

  // Fails as `run_part` does, with the rows numbered as in the whole batch.
  absl::StatusOr<Tensors> Run(RunPart run_part, const program::RunControl& control) const;

 private:
  BatchInParts(const Signature& signature, absl::Span<const Tensor> inputs,
               const program::MemoryNeed& need, MemoryBudget& memory, int64_t rows)
      : form_(signature), inputs_(inputs), need_(need), memory_(&memory), rows_(rows) {}

  // The fewest rows that a part may have.
  int64_t least_rows() const { return form_.model().squeezes_one_row ? 2 : 1; }
  // The rows for a part, given that `rows` of them need `bytes`.
  int64_t RowsThatFit(int64_t rows, int64_t bytes) const;
  absl::StatusOr<Tensors> AllocateOutputs(const Tensors& first_part, int64_t part_rows,
                                          const program::RunControl& control,
                                          MemoryClaim& claim) const;

  RowForm form_;
  absl::Span<const Tensor> inputs_;
  program::MemoryNeed need_;
  MemoryBudget* memory_;
  int64_t rows_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_BATCH_IN_PARTS_H_
