// Counts heap allocations, so that a benchmark can show that a path makes none. Linking this file
// replaces the program's operator new.

#ifndef LARDER_TOOLS_BENCH_HARNESS_ALLOCATION_COUNT_H_
#define LARDER_TOOLS_BENCH_HARNESS_ALLOCATION_COUNT_H_

#include <cstdint>

namespace larder {

// How often the calling thread has called operator new for a type of ordinary alignment.
int64_t AllocationsOnThisThread();

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_ALLOCATION_COUNT_H_
