// The files that hold a model's tensors.

#ifndef LARDER_FLOW_GRAPH_ONNX_DATA_FILES_H_
#define LARDER_FLOW_GRAPH_ONNX_DATA_FILES_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::graph {

class DataFiles {
 public:
  explicit DataFiles(std::shared_ptr<const File> model);

  // Opens an external data location, once. InvalidArgument if it leaves the model's folder, by its
  // path or through a link. If the model's file is itself a link, the folder it leads to counts
  // too.
  absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& location);

  // The model's own file first.
  const std::vector<std::shared_ptr<const File>>& opened() const { return opened_; }

 private:
  std::vector<std::shared_ptr<const File>> opened_;
  std::map<std::string, std::shared_ptr<const File>> by_location_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_DATA_FILES_H_
