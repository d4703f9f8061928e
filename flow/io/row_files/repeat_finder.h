// Finding a key that occurs twice among more keys than fit in memory.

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
  // How many keys may be in memory at once. If there are more, all go in sorted runs to a nameless
  // file in $TMPDIR or /tmp.
  size_t keys_in_memory = size_t{16} << 20;
  // Hears how much of the work is done. Its failure ends the work.
  std::function<absl::Status(double fraction)> progress;
};

// One of the keys that `scan` shows more than once, if any. `count` is how many it shows.
absl::StatusOr<std::optional<int64_t>> FindRepeatedKey(
    int64_t count, absl::FunctionRef<absl::Status(VisitKeys)> scan, const RepeatSearch& search);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_REPEAT_FINDER_H_
