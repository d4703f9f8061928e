// What textbook eviction policies make of a trace, with room for `slots` rows. Both return the
// share of hits among the ids after the first `warm_up`.

#ifndef LARDER_TOOLS_BENCH_HARNESS_REPLACEMENT_H_
#define LARDER_TOOLS_BENCH_HARNESS_REPLACEMENT_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"

namespace larder {

double LruHitRate(absl::Span<const int64_t> ids, size_t warm_up, size_t slots);

// Knows the future, and evicts the row that is needed last.
double BeladyHitRate(absl::Span<const int64_t> ids, size_t warm_up, size_t slots);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_REPLACEMENT_H_
