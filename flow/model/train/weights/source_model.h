// The ONNX file that training starts from, and that its result is a copy of.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SOURCE_MODEL_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SOURCE_MODEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flow/graph/onnx/data_files.h"
#include "flow/graph/onnx/onnx_model.h"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace larder::train {

// What the exporter, or else a weight's name, says that it was.
enum class Provenance : uint8_t {
  kUnknown,
  kParameter,
  kBuffer,
  kParameterOrBuffer,
  kGenerated,  // By an exporter that lists all parameters.
  kConstantNode,
};

// A tensor of the main graph, which the result can replace.
struct StoredWeight {
  Provenance provenance = Provenance::kUnknown;
  std::string copy_of;
};

using ByteSink = absl::FunctionRef<absl::Status(std::string_view)>;
// Gives a weight's bytes to the sink, in order and in pieces of bounded size.
using WeightStream = std::function<absl::Status(ByteSink)>;

WeightStream StreamOf(graph::Weight weight);

class SourceModel {
 public:
  // Fails as graph::ReadModel does.
  static absl::StatusOr<std::unique_ptr<SourceModel>> Read(const std::string& path);
  ~SourceModel();

  const graph::OnnxModel& original() const { return original_; }
  // With the copies that Unmerge and RestoreAliases have made.
  const graph::OnnxModel& model() const { return model_; }
  const std::map<std::string, StoredWeight, std::less<>>& stored() const { return stored_; }

  // The name in the original.
  const std::string& OriginOf(const std::string& name) const;

  // Gives each use of these initializers in the main graph a copy of its own.
  absl::Status Unmerge(const std::set<std::string>& names);

  // The TorchScript exporter merges weights that are equal, but keeps the name of each as an alias
  // of the first. Makes a weight of its own of each alias that `is_wanted`.
  absl::Status RestoreAliases(
      absl::FunctionRef<bool(const std::string& merged, const std::string& alias)> is_wanted);

  // InvalidArgument if `path` is one of the model's files.
  absl::Status CheckIsNotOwnFile(const std::string& path) const;

  // See Trainer::Export. The files' layout depends only on the model and on which weights are
  // replaced, so a crash between the two renames cannot mix two results of one training run.
  absl::Status Write(const std::string& path,
                     const std::map<std::string, WeightStream>& replacements);

 private:
  explicit SourceModel(std::shared_ptr<const File> file);

  absl::Status Load();
  void Unmerge(const onnx::TensorProto& merged, std::set<std::string>& taken_names);
  void AddCopy(const onnx::TensorProto& merged, const std::string& name, Provenance provenance);
  absl::Status CheckCanWrite();

  std::unique_ptr<onnx::ModelProto> proto_;  // A skeleton.
  graph::DataFiles files_;
  graph::OnnxModel original_;
  graph::OnnxModel model_;
  std::map<std::string, StoredWeight, std::less<>> stored_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SOURCE_MODEL_H_
