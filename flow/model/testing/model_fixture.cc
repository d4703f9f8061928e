#include "flow/model/testing/model_fixture.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "device/sim/backend.h"

namespace larder {

Tensor RandomFloats(Shape shape, uint64_t seed) {
  std::mt19937_64 random(seed);
  Tensor tensor = Tensor::Allocate(DType::kFloat32, std::move(shape)).value();
  for (float& value : tensor.values<float>())
    value = 0.5F + static_cast<float>(random() % 1000) / 1000;
  return tensor;
}

Tensor RandomIds(Shape shape, int64_t limit, uint64_t seed) {
  std::mt19937_64 random(seed);
  Tensor tensor = Tensor::Allocate(DType::kInt64, std::move(shape)).value();
  for (int64_t& id : tensor.values<int64_t>()) id = static_cast<int64_t>(random() % limit);
  return tensor;
}

std::vector<float> FloatsOf(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

std::string BitsOfRun(const Model& model, absl::Span<const Tensor> inputs) {
  const absl::StatusOr<std::vector<Tensor>> outputs = model.Run(inputs);
  EXPECT_TRUE(outputs.ok()) << outputs.status();
  std::string bits;
  for (const Tensor& output : outputs.value_or(std::vector<Tensor>())) {
    absl::StrAppend(&bits, NameOf(output.type()), ShapeToString(output.shape()), output.bytes());
  }
  return bits;
}

Initializers Ranker::Weights(uint64_t seed) {
  Initializers weights = {{"table", RandomFloats({kRows, kWidth}, seed)},
                          {"weight", RandomFloats({kWidth, 4}, seed + 100)}};
  for (const char* name : {"scale", "bias", "mean", "variance"})
    weights.emplace(name, RandomFloats({4}, seed + 100 * weights.size()));
  return weights;
}

std::vector<Tensor> Ranker::Inputs(int64_t rows, uint64_t seed) {
  return {RandomIds({rows, 3}, kRows, seed)};
}

std::vector<float> Ranker::Score(const Initializers& weights, const Tensor& ids) {
  const auto at = [&](const char* name, int64_t index) {
    return weights.at(name).values<float>()[index];
  };
  std::vector<float> scores;
  for (int64_t row = 0; row < ids.shape()[0]; ++row) {
    for (int64_t column = 0; column < 4; ++column) {
      float sum = 0;
      for (const int64_t id : ids.values<int64_t>().subspan(row * 3, 3)) {
        for (int64_t i = 0; i < kWidth; ++i)
          sum += at("table", id * kWidth + i) * at("weight", i * 4 + column);
      }
      const float normal =
          (sum / 4 - at("mean", column)) / std::sqrt(at("variance", column) + 1e-5F);
      scores.push_back(std::max(normal * at("scale", column) + at("bias", column), 0.0F));
    }
  }
  return scores;
}

std::unique_ptr<Runtime> ModelFixture::NewRuntime(RuntimeOptions options) {
  if (options.backends.empty()) options.backends = {SimBackend()};
  options.threads = 2;
  absl::StatusOr<std::unique_ptr<Runtime>> runtime = Runtime::Create(std::move(options));
  CHECK_OK(runtime.status());
  return *std::move(runtime);
}

std::shared_ptr<const Model> ModelFixture::LoadAfresh(const std::string& path, LoadOptions load,
                                                      RuntimeOptions options) {
  options.cache_dir = folder_.PathOf("cache");
  load.explain_miss = true;
  auto model = NewRuntime(std::move(options))->Load(path, load, &report_);
  CHECK_OK(model.status());
  return *std::move(model);
}

}  // namespace larder
