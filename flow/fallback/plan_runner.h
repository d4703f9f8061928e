// Runs a model that needs the fallback. Such a model compiles to a plan (see plan.proto), whose
// steps are Larder programs and subgraphs for ONNX Runtime.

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
#include "flow/program/executor/run_control.h"
#include "flow/program/plan.pb.h"
#include "flow/signature.h"

namespace larder::fallback {

// Runs the steps in order. Values pass from step to step in host memory. Thread-safe.
class PlanRunner {
 public:
  struct Makers {
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<program::Executable>>(program::Program)>
        executable;
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<Session>>(std::string_view subgraph)> session;
  };

  // Makes each step's executable or session, in order. Returns the errors of VerifyPlan and of the
  // functions in `make`.
  static absl::StatusOr<std::unique_ptr<PlanRunner>> Create(const Plan& plan, const Makers& make);

  // The first program checks the model's inputs, and its signature describes them.
  const program::Program& first_program() const { return stages_.front().executable->program(); }

  // Returns the model's signature. If the plan does not know an output's rank, the output gets its
  // axes from `declared_outputs`, or else a single axis named "...".
  Signature SignatureGiven(absl::Span<const std::optional<TensorSpec>> declared_outputs) const;

  // These four behave like the methods of Model with the same names. A tap that ends the run ends
  // it at the last step that has lookups.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          const program::RunControl& control) const;
  void Prefetch(absl::Span<const Tensor> inputs) const {
    stages_.front().executable->Prefetch(inputs);
  }
  std::vector<std::string> FallbackOperators() const;
  std::string DescribeProgram(std::string_view device, absl::Span<const std::string> group) const;

 private:
  // A step of the plan. The step's serialised program or subgraph has been replaced by an
  // executable or a session.
  struct Stage {
    Step step;
    std::unique_ptr<program::Executable> executable;
    std::unique_ptr<Session> session;
    // The step's input slots that no later step or output reads, which can be freed after the step.
    std::vector<uint32_t> last_reads;
  };

  PlanRunner() = default;

  void FindLastReads();
  // Returns the first stage if no stage has lookups.
  const Stage& LastStageWithLookups() const;
  absl::Status RunStage(const Stage& stage, const program::RunControl& control,
                        std::vector<SessionValue>& slots) const;

  std::vector<Stage> stages_;
  std::vector<Output> outputs_;
};

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_PLAN_RUNNER_H_
