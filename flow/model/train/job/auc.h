// The area under the ROC curve of a stream of scores, in bounded memory.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_AUC_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_AUC_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace larder {

// Exact for up to `capacity / 2` distinct scores. Past that, scores lose their last bits until so
// few are left, and those that become equal count as ties.
class Auc {
 public:
  explicit Auc(size_t capacity = size_t{1} << 20) : capacity_(capacity) {}

  void Add(float score, bool positive);

  // Empty unless both classes occur.
  std::optional<double> Area();

 private:
  struct Bin {
    uint32_t key;  // In the order of the scores.
    int64_t positives;
    int64_t negatives;
  };

  void SortAndMerge();

  size_t capacity_;
  uint32_t mask_ = ~uint32_t{0};
  std::vector<Bin> bins_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_AUC_H_
