// Mixing a stream of rows in bounded memory.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_SHUFFLE_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_SHUFFLE_H_

#include <cstdint>
#include <memory>

#include "flow/io/batches/batch.h"
#include "flow/signature.h"

namespace larder {

struct ShuffleOptions {
  uint64_t seed = 0;
  int64_t buffer_bytes = int64_t{32} << 20;
};

// Draws each row at random from a buffer that `source` keeps full, so an input that fits is
// shuffled uniformly. Rows share a batch only if their sequences are equally long, and those that
// wait for one may take half as much memory again. The batches depend only on the arguments, and
// checkpoints rely on that from one version to the next. No input may hold strings.
std::unique_ptr<BatchSource> Shuffle(std::unique_ptr<BatchSource> source,
                                     const Signature& signature, int64_t batch_size,
                                     const ShuffleOptions& options, int64_t epoch);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_SHUFFLE_H_
