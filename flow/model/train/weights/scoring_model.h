// A scoring model is a second export of the model that trains, from the same weights: without its
// loss, in inference mode, or with just one of its towers. It can take the trained weights.
//
// Exporters rename and transpose weights, and reuse the names that they make up, so weights are
// matched by their values. Names only decide among weights that are equal.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SCORING_MODEL_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SCORING_MODEL_H_

#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "flow/model/config/config.h"
#include "flow/model/train/weights/source_model.h"

namespace larder::train {

// Not thread-safe.
class ScoringModel {
 public:
  // `changing` names the weights of `source` that training may give new values, and `fixed` those
  // that the scoring model must have as they are, under the same names. `config` is that of the
  // trained model. Fails as SourceModel::Read does, and with InvalidArgument, naming the weight, if
  // a parameter of the scoring model is not certainly one weight of `source`.
  static absl::StatusOr<ScoringModel> Match(const std::string& path, const SourceModel& source,
                                            const std::set<std::string>& changing,
                                            const std::set<std::string>& fixed,
                                            const ModelConfig& config);

  const SourceModel& file() const { return *file_; }

  // As SourceModel::Write, with the streams named as in the model that trains. A weight that the
  // scoring model has transposed is held in memory meanwhile.
  absl::Status Write(const std::string& path, const std::map<std::string, WeightStream>& streams,
                     ThreadPool* pool);

  struct Origin {
    std::string name;
    bool is_transposed = false;
  };

 private:
  ScoringModel() = default;

  std::unique_ptr<SourceModel> file_;
  std::map<std::string, Origin> origins_;  // By the scoring model's names.
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SCORING_MODEL_H_
