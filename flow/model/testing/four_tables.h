// A test model with four tables that are read in different ways, with its weights and inputs. The
// tests of device groups use it to compare a group's outputs with a single device's.

#ifndef LARDER_FLOW_MODEL_TESTING_FOUR_TABLES_H_
#define LARDER_FLOW_MODEL_TESTING_FOUR_TABLES_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "flow/model/testing/model_fixture.h"
#include "gtest/gtest.h"

namespace larder {

// Table a is pooled and b is pooled in ragged bags with weights. Table c is also read whole, and
// the ids of d come from rows.
inline constexpr std::string_view kFourTables = R"(
    g (int64[N, 3] ids, int64[I] values, float[I] weights, int64[N] offsets) => (y, plain)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] last = {9223372036854775807}> {
      rows = Gather(a, ids)
      mean = ReduceMean<keepdims = 0>(rows, one)
      count = Shape(values)
      bounds = Concat<axis = 0>(offsets, count)
      ends = Slice(bounds, one, last)
      trips = Size(ends)
      bags = Loop(trips, "") <body = bag (int64 i, bool go) => (bool more, row) {
        from = Gather(bounds, i)
        to = Gather(ends, i)
        start = Unsqueeze(from, zero)
        end = Unsqueeze(to, zero)
        own = Slice(values, start, end)
        own_weights = Slice(weights, start, end)
        column = Unsqueeze(own_weights, one)
        found = Gather(b, own)
        weighted = Mul(found, column)
        row = ReduceSum<keepdims = 0>(weighted, zero)
        more = Identity(go)
      }>
      plain = Gather(c, ids)
      scores = Gemm<transB = 1>(bags, c)
      best = ArgMax<axis = 1, keepdims = 0>(scores)
      later = Gather(d, best)
      y = Concat<axis = 1>(mean, bags, later)
    })";

inline constexpr int64_t kFewestRows = 100;
inline constexpr int64_t kFourTableBytes = (4000 * 8 + 3000 * 8 + kFewestRows * 8 + 1500 * 5) * 4;

inline Initializers FourTableWeights() {
  return {{"a", RandomFloats({4000, 8}, 1)},
          {"b", RandomFloats({3000, 8}, 2)},
          {"c", RandomFloats({kFewestRows, 8}, 3)},
          {"d", RandomFloats({1500, 5}, 4)}};
}

inline std::vector<Tensor> FourTableInputs(int64_t rows) {
  std::vector<int64_t> offsets;
  int64_t count = 0;
  for (int64_t row = 0; row < rows; count += ++row % 4) offsets.push_back(count);
  return {RandomIds({rows, 3}, kFewestRows, rows), RandomIds({count}, 3000, rows),
          RandomFloats({count}, rows), Tensor::Of<int64_t>({rows}, offsets)};
}

inline void ExpectSameBits(const Model& model, const Model& reference) {
  for (const int64_t rows : {1, 0, 300, 7}) {
    const std::vector<Tensor> inputs = FourTableInputs(rows);
    if (rows != 1) model.Prefetch(inputs);
    EXPECT_EQ(BitsOfRun(model, inputs), BitsOfRun(reference, inputs)) << rows << " rows";
  }
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TESTING_FOUR_TABLES_H_
