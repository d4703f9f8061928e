// Writes a copy of an ONNX file in which tables have smaller rows. Quantised tables become ONNX
// Runtime's GatherBlockQuantized, with a scale and a zero point for each row, so that ONNX Runtime
// also keeps them packed. A float16 table is gathered, and its rows are then cast.

#ifndef LARDER_FLOW_MODEL_QUANTIZE_TABLE_REWRITER_H_
#define LARDER_FLOW_MODEL_QUANTIZE_TABLE_REWRITER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "device/row_format.h"
#include "flow/graph/onnx/data_files.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

namespace larder {

// Memory does not grow with the tables. Not thread-safe.
class TableRewriter {
 public:
  // Called with the fraction of the tables' bytes that is done. An error ends the work.
  using Progress = std::function<absl::Status(double)>;

  // Fails as graph::ReadModel does.
  static absl::StatusOr<std::unique_ptr<TableRewriter>> Open(const std::string& path);
  ~TableRewriter();

  // Whether the weight is a matrix among the initializers, and only Gather nodes read it, by rows.
  bool CanRewrite(const std::string& table) const;

  // Has Write convert such a table. `format` is float16, or is quantised by rows with zero points
  // and with scales of the table's own type.
  void Add(std::string table, const RowFormat& format);

  // Writes `path` and its external data. Call it once. InvalidArgument for a row that its format
  // cannot hold.
  absl::Status Write(const std::string& path, const Progress& progress);

 private:
  explicit TableRewriter(std::shared_ptr<const File> file);

  std::unique_ptr<onnx::ModelProto> proto_;  // A skeleton; see flow/graph/onnx/skeleton.h.
  graph::DataFiles files_;
  std::vector<std::pair<std::string, RowFormat>> tables_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_QUANTIZE_TABLE_REWRITER_H_
