#include "flow/conformance/compiler/seeds.h"

#include <numeric>

#include "gtest/gtest.h"

namespace larder {

std::vector<uint32_t> Seeds(uint32_t count) {
#ifdef NDEBUG_SANITIZER
  count /= 5;
#endif
  const uint32_t round =
      GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0;
  std::vector<uint32_t> seeds(count);
  std::iota(seeds.begin(), seeds.end(), round * count);
  return seeds;
}

}  // namespace larder
