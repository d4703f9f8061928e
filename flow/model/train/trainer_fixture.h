// A test fixture that creates trainers, and reads back the weights that they export.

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
  // The trainer has two threads and, unless `runtime` names backends, the sim backend.
  absl::StatusOr<std::unique_ptr<Trainer>> Create(const std::string& path,
                                                  const TrainerOptions& options,
                                                  RuntimeOptions runtime = {});
  // Creates a trainer, and starts it in a new checkpoint folder.
  std::unique_ptr<Trainer> Started(const std::string& path, const TrainerOptions& options,
                                   RuntimeOptions runtime = {});

  // Exports the trainer's model to `result_`, and returns that model's weights.
  Initializers Exported(Trainer& trainer) const;

  const std::string result_ = folder_.PathOf("result.onnx");

 private:
  int folders_ = 0;
};

Initializers ReadWeights(const std::string& path);

// Returns each weight's bytes, for exact comparisons.
std::map<std::string, std::string> BitsOf(const Initializers& weights);

inline TrainerOptions LeastSquares(ps::Optimizer optimizer) {
  return {.loss = Loss::kMeanSquaredError, .optimizer = optimizer};
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_TRAINER_FIXTURE_H_
