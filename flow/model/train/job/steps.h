// Divides a stream of batches into training steps of one size. A source ends a batch wherever a
// sequence changes its length, so a step may consist of several parts, one for each length.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_STEPS_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_STEPS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/read_ahead.h"
#include "flow/model/train/job/row_codec.h"
#include "flow/signature.h"

namespace larder {

// Reads the source ahead on a thread of its own, and passes on its errors. Not thread-safe.
class Steps {
 public:
  // Without `regroups`, each batch is one step as it is. `source` must outlive this object, and its
  // batches must have at most `rows` rows.
  Steps(BatchSource& source, const Signature& signature, int64_t rows, bool regroups)
      : batches_(source, [](const Batch&) {}),
        codec_(signature),
        rows_(rows),
        regroups_(regroups) {}

  // Returns the parts of the next step, or none at the end. The step has the source's next `rows`
  // rows, or all that remain.
  absl::StatusOr<std::vector<Batch>> Next() { return Take(rows_); }

  // The same for a step of fewer rows.
  absl::StatusOr<std::vector<Batch>> Take(int64_t rows);

 private:
  ReadAhead batches_;
  RowCodec codec_;
  const int64_t rows_;
  const bool regroups_;
  std::vector<std::string> waiting_;  // Encoded rows.
  bool at_end_ = false;
};

int64_t RowsIn(const std::vector<Batch>& parts);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_STEPS_H_
