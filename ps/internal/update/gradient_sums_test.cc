// The gradient sums against a plain map, over random lookups.

#include "ps/internal/update/gradient_sums.h"

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <vector>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::ps {
namespace {

TEST(GradientSumsTest, AgreesWithAMapBitForBit) {
  std::mt19937_64 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  GradientSums sums;  // Reused, as it is from step to step.
  for (int step = 0; step < 200; ++step) {
    SCOPED_TRACE(step);
    const int64_t width = 1 + below(20);
    std::array<TableGradients, 2> parts;
    std::array<std::vector<int64_t>, 2> ids, sources;
    std::array<std::vector<float>, 2> values, factors;
    std::map<int64_t, std::vector<float>> expected;
    std::vector<int64_t> order;
    for (size_t p = 0; p < parts.size(); ++p) {
      const int64_t count = below(40), stride = width + below(2);
      const bool has_sources = below(2) == 0, has_factors = below(2) == 0, pads = below(2) == 0;
      // These values round when they are added, so the order of the additions shows.
      values[p].resize(count * stride);
      for (float& value : values[p]) value = static_cast<float>(below(2001) - 1000) / 7;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t id = ids[p].emplace_back((below(16) - 8) << (step % 2 * 40));
        const int64_t row = has_sources ? sources[p].emplace_back(below(count)) : i;
        // A power of two multiplies exactly, so a fused multiply-add here changes nothing.
        const float factor = has_factors ? factors[p].emplace_back(i % 2 == 0 ? 0.5F : -2.0F) : 1;
        if (pads && id == 0) continue;
        if (expected.try_emplace(id, width).second) order.push_back(id);
        for (int64_t j = 0; j < width; ++j) expected[id][j] += factor * values[p][row * stride + j];
      }
      parts[p] = {.ids = ids[p], .values = values[p], .sources = sources[p], .factors = factors[p]};
      if (stride != width) parts[p].stride = stride;
      if (pads) parts[p].padding_id = 0;
    }

    LARDER_ASSERT_OK(sums.Compute({&parts.front(), &parts.back()}, width));
    ASSERT_THAT(sums.ids(), ::testing::ElementsAreArray(order));
    for (size_t i = 0; i < order.size(); ++i) {
      const float* const sum = sums.sums() + i * width;
      ASSERT_EQ(std::vector<float>(sum, sum + width), expected[order[i]]) << "id " << order[i];
    }
  }
}

TEST(GradientSumsTest, ChecksGradientsThatAreSummedAlready) {
  const std::vector<int64_t> ids = {7, 3};
  std::vector<float> values = {1, 2};
  const TableGradients part{.ids = ids, .values = values, .is_summed = true};
  GradientSums sums;
  LARDER_ASSERT_OK(sums.Compute({&part}, 1));
  EXPECT_EQ(sums.sums(), values.data());
  LARDER_ASSERT_OK(sums.Compute({&part, &part}, 1));
  EXPECT_THAT(absl::MakeSpan(sums.sums(), sums.ids().size()), ::testing::ElementsAre(2, 4));
  EXPECT_THAT(sums.Compute({&part}, 2), IsRefused("takes gradient 1 of 1"));
  values[1] = std::numeric_limits<float>::infinity();
  EXPECT_THAT(sums.Compute({&part}, 1), IsRefused("id 3 is not finite"));
}

}  // namespace
}  // namespace larder::ps
