// The suites of larder-bench that time training, with resident tables, with a 10% row cache and in
// PyTorch.

#ifndef LARDER_TOOLS_BENCH_TRAIN_TRAINING_SUITE_H_
#define LARDER_TOOLS_BENCH_TRAIN_TRAINING_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// Times the larder-train beside this binary on dlrm, and on `experts` if `options.models` has it.
// With `options.python` it times PyTorch too. Fails unless all end with the same loss.
absl::StatusOr<TextTable> TrainingSuite(const BenchOptions& options);

// Times dlrm in PyTorch, with nn.EmbeddingBag and with larder.torch's tables, and measures the
// memory in which a table of 600 times `options.rows` rows trains. `options.python` must be able to
// import larder. Fails unless all end with the same loss.
absl::StatusOr<TextTable> TorchModulesSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_TRAIN_TRAINING_SUITE_H_
