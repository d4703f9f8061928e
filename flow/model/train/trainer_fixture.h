// What the tests of this package share.

#ifndef LARDER_FLOW_MODEL_TRAIN_TRAINER_FIXTURE_H_
#define LARDER_FLOW_MODEL_TRAIN_TRAINER_FIXTURE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "flow/model/testing/model_fixture.h"
#include "flow/model/train/trainer.h"

namespace larder {

// The helpers that return no status abort on failure.
class TrainerFixture : public ModelFixture {
 protected:
  // Its runtime knows the sim device, unless it has backends, and has two threads.
  absl::StatusOr<std::unique_ptr<Trainer>> Create(const std::string& path,
                                                  const TrainerOptions& options,
                                                  RuntimeOptions runtime = {});
  // In a new folder.
  std::unique_ptr<Trainer> Started(const std::string& path, const TrainerOptions& options,
                                   RuntimeOptions runtime = {});

  // The weights of what it exports to `result_`.
  Initializers Exported(Trainer& trainer) const;

  const std::string result_ = folder_.PathOf("result.onnx");

 private:
  int folders_ = 0;
};

Initializers ReadWeights(const std::string& path);

// For comparisons.
std::map<std::string, std::string> BitsOf(const Initializers& weights);

inline TrainerOptions LeastSquares(ps::Optimizer optimizer) {
  return {.loss = Loss::kMeanSquaredError, .optimizer = optimizer};
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_TRAINER_FIXTURE_H_
