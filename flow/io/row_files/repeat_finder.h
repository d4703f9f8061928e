// Finds a duplicate among more keys than fit in memory, by an external merge sort.
//
// A search borrows its arguments only for the call, runs the callbacks on the calling thread, and
// shares no state with other searches. It returns the first error from a callback or from its
// temporary file.

#ifndef LARDER_FLOW_IO_ROW_FILES_REPEAT_FINDER_H_
#define LARDER_FLOW_IO_ROW_FILES_REPEAT_FINDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

using VisitKeys = absl::FunctionRef<absl::Status(absl::Span<const int64_t>)>;

struct RepeatSearch {
  // How many keys may be in memory at once. If there are more, all keys are written in sorted runs
  // to an unnamed temporary file in $TMPDIR or /tmp.
  size_t keys_in_memory = size_t{16} << 20;
  // If set, is called with the share of the work that is done. Returning an error ends the search.
  std::function<absl::Status(double fraction)> progress;
};

// Returns a key that `scan` visits more than once, or nullopt if all are distinct. `count` is the
// number of keys that `scan` visits.
absl::StatusOr<std::optional<int64_t>> FindRepeatedKey(
    int64_t count, absl::FunctionRef<absl::Status(VisitKeys)> scan, const RepeatSearch& search);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_REPEAT_FINDER_H_
