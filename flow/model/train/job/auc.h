// Computes the area under the ROC curve (AUC) of a stream of scores, in bounded memory, for
// training's evaluations.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_AUC_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_AUC_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace larder {

// Exact for up to `capacity / 2` distinct scores. Beyond that, the scores' low bits are dropped
// until no more than that many are distinct, and scores that become equal count as ties. Not
// thread-safe.
class Auc {
 public:
  explicit Auc(size_t capacity = size_t{1} << 20) : capacity_(capacity) {}

  void Add(float score, bool positive, double weight = 1);

  // Returns nullopt unless there are both positive and negative rows.
  std::optional<double> Area();

 private:
  struct Bin {
    uint32_t key;  // In the order of the scores.
    double positives;
    double negatives;
  };

  void SortAndMerge();

  size_t capacity_;
  uint32_t mask_ = ~uint32_t{0};
  std::vector<Bin> bins_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_AUC_H_
