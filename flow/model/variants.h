// One model's programs for the forms of its inputs, over one set of tables.

#ifndef LARDER_FLOW_MODEL_VARIANTS_H_
#define LARDER_FLOW_MODEL_VARIANTS_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "cache/function/function_cache.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/table_layout.h"
#include "flow/model/compile/compile_model.h"
#include "flow/model/compile/input_forms.h"
#include "flow/model/engine.h"
#include "flow/model/options.h"
#include "flow/model/runnable.h"
#include "flow/model/tables/tables.h"

namespace larder {

// Keeps the variants that were used lately in function caches. Thread-safe. The engine, the tables
// and the model outlive it, and the first two also outlive what it returns.
class Variants {
 public:
  // `usual` is the program that the tables were opened for, and `keyed` names the keyed ones.
  Variants(const Engine& engine, const ModelTables& tables, const graph::OnnxModel& model,
           const LoadOptions& options, const program::Program& usual);

  // Reads no dense weight, so it is cheap enough for a form that may turn out not to fit. Fails as
  // CompileForAnySize does, or with Unimplemented if the program needs a table in another way than
  // the usual one does.
  absl::StatusOr<std::shared_ptr<const Compiled>> Compile(const InputForm& form);

  // Whether a program refuses the inputs that break its assumptions, or treats them as all others.
  enum class Assumptions : uint8_t { kChecked, kIgnored };

  // Fails as Compile and Runnable::Create do.
  absl::StatusOr<std::shared_ptr<const Runnable>> Get(
      const InputForm& form, Assumptions assumptions = Assumptions::kChecked);

 private:
  // A form that cannot be compiled is remembered too, since finding the right one may pass it again
  // for every batch.
  using Outcome = absl::StatusOr<Compiled>;

  Outcome CompileNow(const InputForm& form) const;
  absl::Status UseSharedTables(program::Program& program) const;

  const Engine& engine_;
  const ModelTables& tables_;
  const graph::OnnxModel& model_;
  const LoadOptions options_;
  const graph::Tables table_list_;
  FunctionCache<Outcome> compiled_;
  FunctionCache<Runnable> ready_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_VARIANTS_H_
