// Keeps a list of ids for each recent step, in a table of the overlay. The lists are thereby part
// of every checkpoint, and take no memory of their own.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_STEP_LOG_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_STEP_LOG_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/train/tables/overlay.h"

namespace larder::train {

// Errors are the overlay's, and a call that failed may be repeated. Not thread-safe.
class StepLog {
 public:
  static ps::TableSchema SchemaNamed(std::string name);

  // The overlay must outlive this object.
  StepLog(Overlay& overlay, size_t table) : overlay_(overlay), table_(table) {}

  absl::Status Write(int64_t step, absl::Span<const int64_t> ids);
  // Empty if the step has no list.
  absl::StatusOr<std::vector<int64_t>> Read(int64_t step) const;
  // `count` is the length of the step's list.
  absl::Status Erase(int64_t step, size_t count);

 private:
  Overlay& overlay_;
  const size_t table_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_STEP_LOG_H_
