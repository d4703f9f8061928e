// Simulates textbook eviction policies on a trace of ids, as baselines for the row cache's hit
// rate.

#ifndef LARDER_TOOLS_BENCH_HARNESS_REPLACEMENT_H_
#define LARDER_TOOLS_BENCH_HARNESS_REPLACEMENT_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"

namespace larder {

// Both functions simulate a cache of `slots` rows, and return the share of hits among the ids after
// the first `warm_up` ids.
double LruHitRate(absl::Span<const int64_t> ids, size_t warm_up, size_t slots);

// Belady's optimal policy, which knows the future and evicts the row whose next use is furthest
// away.
double BeladyHitRate(absl::Span<const int64_t> ids, size_t warm_up, size_t slots);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_REPLACEMENT_H_
