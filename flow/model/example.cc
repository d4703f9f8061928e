#include <iostream>

#include "base/status.h"
#include "flow/model/function_library.h"
#include "flow/model/runtime.h"

using larder::Tensor;

// The model takes float32[N, 13] and int64[N], and gives a score for each row.
absl::Status Score(const std::string& path) {
  const larder::RuntimeOptions options = {.device_cache = larder::CacheSize::Percent(10)};
  LARDER_ASSIGN_OR_RETURN(const auto runtime, larder::Runtime::Create(options));
  const std::unique_ptr<larder::FunctionLibrary> library = runtime->NewLibrary();
  LARDER_RETURN_IF_ERROR(library->Add("ranker", path));
  LARDER_ASSIGN_OR_RETURN(const auto model, library->Get("ranker"));

  const Tensor features = Tensor::Of<float>({2, 13}, std::vector<float>(26, 0.5));
  const Tensor ids = Tensor::Of<int64_t>({2}, {7, 42});
  LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, model->Run({features, ids}));
  for (const float score : outputs[0].values<float>()) std::cout << score << '\n';

  return library->Remove("ranker");  // Those who hold the model can go on using it.
}

int main(int argc, char** argv) {
  const absl::Status status = Score(argc > 1 ? argv[1] : "flow/model/example.onnx");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
