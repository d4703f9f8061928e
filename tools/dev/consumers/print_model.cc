// Prints a model with a table, and with an operator that only ONNX Runtime can run. Its score is a
// row's first feature times (5 + its id).

#include <iostream>

#include "flow/graph/testing/model_file.h"

int main() {
  std::cout << larder::SerializeModel(
      R"(
      area (float[N, 2] features, int64[N] ids) => (float[N] score) <int64[3] square = {-1, 2, 2}> {
        rows = Gather(items, ids)
        sides = Concat<axis = 1>(features, rows)
        matrices = Reshape(sides, square)
        score = Det(matrices)
      })",
      {{"items", larder::Tensor::Of<float>({3, 2}, {0, 5, 0, 6, 0, 7})}});
  return std::cout.flush().good() ? 0 : 1;
}
