// A plan that is ready to run.

#ifndef LARDER_FLOW_FALLBACK_PLAN_RUNNER_H_
#define LARDER_FLOW_FALLBACK_PLAN_RUNNER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/fallback/session.h"
#include "flow/program/executor/executable.h"
#include "flow/program/plan.pb.h"
#include "flow/signature.h"

namespace larder::fallback {

// Runs the steps in order, with values in host memory between them. Thread-safe.
class PlanRunner {
 public:
  struct Makers {
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<program::Executable>>(program::Program)>
        executable;
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<Session>>(std::string_view subgraph)> session;
  };

  // Makes each step's executable or session, in order. Fails as VerifyPlan and the makers do.
  static absl::StatusOr<std::unique_ptr<PlanRunner>> Create(const Plan& plan, const Makers& make);

  // It checks the model's inputs, and describes them.
  const program::Program& first_program() const { return stages_.front().executable->program(); }

  // An output whose rank the plan does not know is described as the model declares it, or else with
  // one axis named "...".
  Signature SignatureGiven(absl::Span<const std::optional<TensorSpec>> declared_outputs) const;

  // As Model's functions of these names.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs, int64_t first_row) const;
  void Prefetch(absl::Span<const Tensor> inputs) const {
    stages_.front().executable->Prefetch(inputs);
  }
  std::vector<std::string> FallbackOperators() const;
  std::string DescribeProgram(std::string_view device, absl::Span<const std::string> group) const;

 private:
  // A step, with an executable or a session in place of its work.
  struct Stage {
    Step step;
    std::unique_ptr<program::Executable> executable;
    std::unique_ptr<Session> session;
    // The slots that no later step or output reads.
    std::vector<uint32_t> last_reads;
  };

  PlanRunner() = default;

  void FindLastReads();
  static absl::Status RunStage(const Stage& stage, int64_t first_row, std::vector<Value>& slots);

  std::vector<Stage> stages_;
  std::vector<Output> outputs_;
};

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_PLAN_RUNNER_H_
