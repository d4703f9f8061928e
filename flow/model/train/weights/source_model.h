// SourceModel is the ONNX file that training starts from. An exporter may merge weights that have
// equal values, and this class separates such weights so that each can train on its own. The class
// also writes the trained model, as a copy of the file with new values for the weights.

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
#include "base/thread_pool.h"
#include "flow/graph/onnx/data_files.h"
#include "flow/graph/onnx/model_writer.h"
#include "flow/graph/onnx/onnx_model.h"

namespace onnx {
class ModelProto;
class NodeProto;
class TensorProto;
}  // namespace onnx

namespace larder::train {

// What a weight was in the original framework, according to the exporter's metadata or else the
// weight's name.
enum class Provenance : uint8_t {
  kUnknown,
  kParameter,
  kBuffer,
  kParameterOrBuffer,
  kGenerated,  // Not in the exporter's list of all parameters and buffers.
  kConstantNode,
};

// An initializer or Constant node of the main graph, whose value Write can replace.
struct StoredWeight {
  Provenance provenance = Provenance::kUnknown;
  std::string copy_of;
  // A parameter from which, by its metadata, the exporter computed this weight.
  std::string folded_from;
};

using graph::ByteSink;
using graph::WeightStream;

class SourceModel {
 public:
  // Fails as graph::ReadModel does.
  static absl::StatusOr<std::unique_ptr<SourceModel>> Read(const std::string& path);
  ~SourceModel();

  const graph::OnnxModel& original() const { return original_; }
  // With the copies that Unmerge and RestoreAliases have made.
  const graph::OnnxModel& model() const { return model_; }
  const std::map<std::string, StoredWeight, std::less<>>& stored() const { return stored_; }

  // Returns the name of the weight that `name` is a copy of, or else `name` itself.
  const std::string& OriginOf(const std::string& name) const;

  // Whether the file still has a name for each of the exported parameters. A weight with several
  // uses is then one parameter, and not several that were merged.
  bool NamesEveryParameter() const;

  // Turns the aliases of these initializers into copies and, with `separates_uses`, gives each
  // other use in the main graph a copy too.
  absl::Status Unmerge(const std::set<std::string>& names, bool separates_uses);

  // The TorchScript exporter merges equal weights, but keeps each name as an alias of the first
  // weight. Turns each alias for which `is_wanted` is true back into a separate weight.
  absl::Status RestoreAliases(
      absl::FunctionRef<bool(const std::string& merged, const std::string& alias)> is_wanted);

  // InvalidArgument if `path` is one of the model's files.
  absl::Status CheckIsNotOwnFile(const std::string& path) const;

  // See Trainer::Export. The files' layout depends only on the model and on which weights are
  // replaced, so a crash between the two renames cannot mix two results of one training run. With
  // a `pool`, the streams run at once.
  absl::Status Write(const std::string& path,
                     const std::map<std::string, WeightStream>& replacements,
                     ThreadPool* pool = nullptr);

 private:
  explicit SourceModel(std::shared_ptr<const File> file);

  absl::Status Load();
  // Gives each of the node's uses of `merged` a copy, except the first of all `uses`.
  void SeparateUses(const onnx::TensorProto& merged, onnx::NodeProto& node, int& uses,
                    std::set<std::string>& taken_names);
  void AddCopy(const onnx::TensorProto& merged, const std::string& name, Provenance provenance);

  std::unique_ptr<onnx::ModelProto> proto_;  // A skeleton; see flow/graph/onnx/skeleton.h.
  graph::DataFiles files_;
  graph::OnnxModel original_;
  graph::OnnxModel model_;
  std::map<std::string, StoredWeight, std::less<>> stored_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SOURCE_MODEL_H_
