// Scores two rows with a model that takes float32[N, 2] and int64[N].

#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/status.h"
#include "flow/model/runtime.h"

using larder::Tensor;

absl::Status Score(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const auto runtime, larder::Runtime::Create({}));
  LARDER_ASSIGN_OR_RETURN(const auto model, runtime->Load(path));
  const Tensor features = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
  const Tensor ids = Tensor::Of<int64_t>({2}, {2, 0});
  LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, model->Run({features, ids}));
  for (const float score : outputs[0].values<float>()) std::cout << score << '\n';
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status = Score(argc > 1 ? argv[1] : "model.onnx");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
