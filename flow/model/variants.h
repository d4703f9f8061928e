// Compiles and caches a model's variants. A variant is the program for a form of the inputs other
// than the usual form (see input_forms.h). All of a model's variants share its tables.

#ifndef LARDER_FLOW_MODEL_VARIANTS_H_
#define LARDER_FLOW_MODEL_VARIANTS_H_

#include <cstdint>
#include <memory>
#include <set>
#include <string>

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

// Keeps the recently used variants in function caches. Thread-safe. The engine, the tables and the
// model must outlive this object. The engine and the tables must also outlive the Runnables that it
// returns.
class Variants {
 public:
  // `usual` is the program that the tables were opened for.
  Variants(const Engine& engine, const ModelTables& tables, const graph::OnnxModel& model,
           const LoadOptions& options, const program::Program& usual);

  // Compiles the variant without reading a dense weight, which is cheap enough for a form that may
  // turn out not to fit. Fails as CompileForAnySize does, or with Unimplemented if the variant
  // reads a table differently from the usual program.
  absl::StatusOr<std::shared_ptr<const Compiled>> Compile(const InputForm& form);

  // Whether a program refuses inputs that break the compiler's assumptions, or runs them anyway.
  enum class Assumptions : uint8_t { kChecked, kIgnored };

  // Returns the variant, ready to run. Fails as Compile and Runnable::Create do.
  absl::StatusOr<std::shared_ptr<const Runnable>> Get(
      const InputForm& form, Assumptions assumptions = Assumptions::kChecked);

  // The two steps of Get, for a caller that keeps the result itself. See graph::Variation for
  // `repeated`.
  absl::StatusOr<Compiled> CompileUncached(const InputForm& form,
                                           absl::Span<const program::Field> repeated = {}) const;
  absl::StatusOr<std::shared_ptr<const Runnable>> MakeRunnable(Compiled compiled) const;

  // Each runnable has its own copy of the dense weights. This many copies take up 256 MiB.
  int64_t spare_copies() const { return spare_copies_; }

 private:
  // Failures are cached too, since the search for a batch's form may try the same failing form for
  // every batch.
  using Outcome = absl::StatusOr<Compiled>;

  absl::Status UseSharedTables(program::Program& program) const;

  const Engine& engine_;
  const ModelTables& tables_;
  const graph::OnnxModel& model_;
  const LoadOptions options_;
  const graph::Tables table_list_;
  // The indirect tables whose rows come from the model's file, so that a variant may read them
  // whole.
  const std::set<std::string> unstored_;
  const int64_t spare_copies_;
  FunctionCache<Outcome> compiled_;
  FunctionCache<Runnable> ready_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_VARIANTS_H_
