// The host memory that a run needs, and the error for a run that needs more than it may take.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_MEMORY_NEED_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_MEMORY_NEED_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"

namespace larder::program {

// A plain value, in bytes. It depends on the program, the inputs' shapes and the number of threads,
// and not on the caches or on earlier runs. A decision that rests on it is thus repeatable.
struct MemoryNeed {
  int64_t total() const { return scratch + outputs; }

  int64_t scratch = 0;
  int64_t outputs = 0;
};

// Sizes are capped at this, so that the sums of absurd sizes do not overflow.
inline constexpr int64_t kAbsurdBytes = int64_t{1} << 56;

// ResourceExhausted, with `need` attached for RefusedNeed to return.
absl::Status RefuseNeed(const MemoryNeed& need, int64_t limit);
std::optional<MemoryNeed> RefusedNeed(const absl::Status& status);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_MEMORY_NEED_H_
