// Shuffles a stream of input rows through a buffer of bounded size, so that an epoch can be
// shuffled without holding the whole file in memory.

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

// Returns a source that draws each row at random from a buffer, which it refills from `source`. An
// input that fits in the buffer is therefore shuffled uniformly. Rows share a batch only if their
// sequences are equally long, and the rows that are waiting for a full batch may take another half
// of the buffer's size. No input may hold strings. The result is not thread-safe.
//
// The batches depend only on the arguments. Resuming from a checkpoint relies on that, even across
// versions of Larder.
std::unique_ptr<BatchSource> Shuffle(std::unique_ptr<BatchSource> source,
                                     const Signature& signature, int64_t batch_size,
                                     const ShuffleOptions& options, int64_t epoch);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_SHUFFLE_H_
