// Prints the model that example.cc scores.

#include <iostream>
#include <vector>

#include "flow/graph/testing/model_file.h"

int main() {
  std::cout << larder::SerializeModel(
      R"(
      ranker (float[N, 13] features, int64[N] ids) => (float[N] score) <int64[1] last = {1}> {
        rows = Gather(items, ids)
        products = Mul(features, rows)
        score = ReduceMean<keepdims = 0>(products, last)
      })",
      {{"items", larder::Tensor::Of<float>({100, 13}, std::vector<float>(1300, 1))}});
  return std::cout.flush().good() ? 0 : 1;
}
