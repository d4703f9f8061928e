#include "flow/model/train/trainer_fixture.h"

#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "device/sim/backend.h"
#include "flow/graph/onnx/read_model.h"

namespace larder {

absl::StatusOr<std::unique_ptr<Trainer>> TrainerFixture::Create(const std::string& path,
                                                                const TrainerOptions& options,
                                                                RuntimeOptions runtime) {
  if (runtime.backends.empty()) runtime.backends = {SimBackend()};
  runtime.threads = 2;
  return Trainer::Create(path, std::move(runtime), options, &report_);
}

std::unique_ptr<Trainer> TrainerFixture::Started(const std::string& path,
                                                 const TrainerOptions& options,
                                                 RuntimeOptions runtime) {
  absl::StatusOr<std::unique_ptr<Trainer>> trainer = Create(path, options, std::move(runtime));
  CHECK_OK(trainer.status());
  CHECK_OK((*trainer)->Start(folder_.PathOf(absl::StrCat("state", ++folders_))).status());
  return *std::move(trainer);
}

Initializers TrainerFixture::Exported(Trainer& trainer) const {
  CHECK_OK(trainer.Export(result_));
  return ReadWeights(result_);
}

Initializers ReadWeights(const std::string& path) {
  const graph::OnnxModel model = graph::ReadModel(path).value();
  Initializers weights;
  for (const auto& [name, weight] : model.weights) {
    weights[name] = Tensor::Allocate(weight.type, weight.shape).value();
    CHECK_OK(weight.Read(weights[name].data()));
  }
  return weights;
}

std::map<std::string, std::string> BitsOf(const Initializers& weights) {
  std::map<std::string, std::string> bits;
  for (const auto& [name, tensor] : weights) bits[name].assign(tensor.bytes());
  return bits;
}

}  // namespace larder
