// A compiled model that is ready to run, with its weights loaded and its tables connected. It hides
// whether the model is a single program or a plan that uses the fallback.

#ifndef LARDER_FLOW_MODEL_RUNNABLE_H_
#define LARDER_FLOW_MODEL_RUNNABLE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/fallback/plan_runner.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/compile/compile_model.h"
#include "flow/model/engine.h"
#include "flow/model/tables/tables.h"
#include "flow/program/executor/executable.h"
#include "flow/program/executor/id_tap.h"

namespace larder {

// Thread-safe. The engine and the tables must outlive this object.
class Runnable {
 public:
  // Reads the weights from `model` and runs the programs' init sections. DataLoss if the model's
  // files have changed since they were opened.
  static absl::StatusOr<std::shared_ptr<const Runnable>> Create(const Engine& engine,
                                                                const ModelTables& tables,
                                                                Compiled compiled,
                                                                const graph::OnnxModel& model,
                                                                bool optimize);

  const Signature& signature() const { return signature_; }
  // The program that checks the model's inputs and lists its tables.
  const program::Program& first_program() const;

  // See Model's methods of the same names.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          const program::RunControl& control) const;
  void Prefetch(absl::Span<const Tensor> inputs) const;
  std::vector<std::string> FallbackOperators() const;
  std::string DescribeProgram(absl::Span<const std::string> group) const;

 private:
  // Exactly one of these is set.
  std::unique_ptr<program::Executable> executable_;
  std::unique_ptr<fallback::PlanRunner> plan_;

  Signature signature_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_RUNNABLE_H_
