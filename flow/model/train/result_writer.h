// Writes a trained model and its config, and publishes the trained rows in between, as
// Trainer::Export describes.

#ifndef LARDER_FLOW_MODEL_TRAIN_RESULT_WRITER_H_
#define LARDER_FLOW_MODEL_TRAIN_RESULT_WRITER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/train/tables/publisher.h"
#include "flow/model/train/weights/scoring_model.h"
#include "flow/model/train/weights/source_model.h"

namespace larder::train {

// Not thread-safe.
class ResultWriter {
 public:
  // The result has the graph of `scoring`, or else of `source`. `config_path` is the config that
  // the user named, if any. The pool must outlive this object.
  ResultWriter(std::unique_ptr<SourceModel> source, std::optional<ScoringModel> scoring,
               Publisher publisher, std::string config_path, ThreadPool& pool)
      : source_(std::move(source)),
        scoring_(std::move(scoring)),
        publisher_(std::move(publisher)),
        config_path_(std::move(config_path)),
        pool_(&pool) {}

  const SourceModel& source() const { return *source_; }
  Publisher& publisher() { return publisher_; }
  const Publisher& publisher() const { return publisher_; }

  // See Trainer::FilesOfExport.
  absl::StatusOr<std::vector<std::string>> FilesOf(const std::string& path) const;

  absl::Status Write(const std::string& path, const std::map<std::string, WeightStream>& weights,
                     ChangedRecords changes);

 private:
  absl::Status WriteFiles(const std::string& path,
                          const std::map<std::string, WeightStream>& weights);

  std::unique_ptr<SourceModel> source_;
  std::optional<ScoringModel> scoring_;
  Publisher publisher_;
  std::string config_path_;
  ThreadPool* pool_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_RESULT_WRITER_H_
