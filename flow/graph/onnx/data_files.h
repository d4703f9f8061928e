// The files that hold a model's tensors.

#ifndef LARDER_FLOW_GRAPH_ONNX_DATA_FILES_H_
#define LARDER_FLOW_GRAPH_ONNX_DATA_FILES_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/graph/onnx/weight.h"

namespace larder::graph {

class DataFiles {
 public:
  explicit DataFiles(std::shared_ptr<const File> model);

  // Opens an external data location, once. InvalidArgument if it leaves the model's folder, by its
  // path or through a link. If the model's file is itself a link, the folder it leads to counts
  // too, and FailedPrecondition says that both folders have such a file.
  absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& location);

  // DataLoss unless `checksum` is the SHA-1, in hexadecimal, of the file that holds `weight`, as
  // ONNX defines it. The SHA-1 of the weight's own bytes proves as much, and passes too. The digest
  // of a whole file is computed once.
  absl::Status CheckChecksum(const Weight& weight, std::string_view checksum);

  // The model's own file first.
  const std::vector<std::shared_ptr<const File>>& opened() const { return opened_; }

 private:
  std::vector<std::shared_ptr<const File>> opened_;
  std::map<std::string, std::shared_ptr<const File>> by_location_;
  std::map<const File*, std::string> checksums_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_DATA_FILES_H_
