// Writes a changed copy of an ONNX file of any size, in bounded memory. The model is a skeleton
// (see skeleton.h), and its large tensors are streamed into one file of external data.

#ifndef LARDER_FLOW_GRAPH_ONNX_MODEL_WRITER_H_
#define LARDER_FLOW_GRAPH_ONNX_MODEL_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/atomic_file.h"
#include "base/thread_pool.h"
#include "flow/graph/onnx/data_files.h"
#include "flow/graph/onnx/weight.h"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace larder::graph {

using ByteSink = absl::FunctionRef<absl::Status(std::string_view)>;
// Gives a weight's bytes to the sink, in order and in pieces of bounded size.
using WeightStream = std::function<absl::Status(ByteSink)>;

WeightStream StreamOf(Weight weight);

// Fails if the data of any tensor is missing, even of one that nothing reads, as Commit would.
absl::Status CheckTensorsExist(onnx::ModelProto& model, DataFiles& sources);

// Not thread-safe. Nothing appears on disk before Commit.
class ModelWriter {
 public:
  // The data goes to `path` with ".data" appended. `sources` must outlive the writer.
  static absl::StatusOr<ModelWriter> Create(const std::string& path, DataFiles& sources);

  // Gives a tensor of the model new bytes. DataLoss unless the stream has `size` of them.
  absl::Status Replace(onnx::TensorProto& tensor, size_t size, const WeightStream& stream);

  struct Replacement {
    onnx::TensorProto* tensor = nullptr;
    size_t size = 0;
    const WeightStream* stream = nullptr;
  };
  // Writes the same bytes as a Replace for each in turn. With a `pool`, the streams run at once.
  absl::Status ReplaceAll(absl::Span<const Replacement> replacements, ThreadPool* pool);

  // Copies all other tensors, and then renames the data and the model into place, in that order.
  // DataLoss if a source has changed meanwhile.
  absl::Status Commit(onnx::ModelProto& model);

 private:
  ModelWriter(AtomicFile file, AtomicFile data, DataFiles& sources)
      : file_(std::move(file)), data_(std::move(data)), sources_(&sources) {}

  void PointAtData(onnx::TensorProto& tensor, int64_t offset, size_t size);
  // Moves a tensor's bytes into the data file, or into its message. Does nothing for a tensor that
  // was replaced.
  absl::Status Copy(onnx::TensorProto& tensor, size_t largest_inline);

  AtomicFile file_;
  AtomicFile data_;
  DataFiles* sources_;
  std::set<const onnx::TensorProto*> written_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_MODEL_WRITER_H_
