// Chooses the seeds of the random graphs that a test tries.

#ifndef LARDER_FLOW_CONFORMANCE_COMPILER_SEEDS_H_
#define LARDER_FLOW_CONFORMANCE_COMPILER_SEEDS_H_

#include <cstdint>
#include <vector>

namespace larder {

// Returns `count` seeds, or a fifth as many under a sanitizer, where each graph takes twenty times
// as long. With --gtest_repeat and --gtest_shuffle, each round gets different seeds.
std::vector<uint32_t> Seeds(uint32_t count);

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_COMPILER_SEEDS_H_
