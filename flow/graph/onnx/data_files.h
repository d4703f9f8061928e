// Opens and keeps the files that hold a model's tensors: the ONNX file itself and its external data
// files.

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

  // Opens the file at an external data location, or returns the file if it is already open.
  // InvalidArgument if the location leads outside the model's folder, by its path or through a
  // symbolic link. If the model's file is itself a link, the folder of the link's target is
  // searched too. FailedPrecondition if both folders have a file at the location.
  absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& location);

  // DataLoss unless `checksum` is the hexadecimal SHA-1 of the file that holds `weight`, as ONNX
  // defines it. The SHA-1 of just the weight's bytes is accepted too, since it also shows that the
  // weight is intact. Each file's digest is computed only once.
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
