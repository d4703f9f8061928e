// Copies a model's tables into a store, as a generation that belongs to the model's weights. The
// functions are thread-safe, and use their arguments only during the call.

#ifndef LARDER_FLOW_MODEL_IMPORT_TABLES_H_
#define LARDER_FLOW_MODEL_IMPORT_TABLES_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "device/row_format.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

struct ImportTablesOptions {
  std::string store_namespace = ps::kDefaultNamespace;
  // Called with the stage that the import is in, and the fraction of that stage that is done. An
  // error ends the import.
  std::function<absl::Status(std::string_view stage, double fraction)> progress;
  // If not empty, the config to use instead of the larder.txtpb beside the model.
  std::string config_path;
  // If set, tables of floats are converted to this format. A table keeps its own format if that is
  // no larger, or if the model also multiplies by the table.
  std::optional<RowFormat> format;
};

// The note in which a generation records the path of the model that it came from, for people to
// read.
inline constexpr char kModelPathNote[] = "model.path";

// Streams the tables of an ONNX file into a new generation, which Runtime::Load then finds for this
// model. Placeholders are left out. Fails as Runtime::Load and ps::Import do, and with
// FailedPrecondition if the model has no table that a store can hold.
absl::StatusOr<ps::Generation> ImportTables(const std::string& path, const ps::Store& store,
                                            const ImportTablesOptions& options = {});

// The fingerprint and notes that mark a generation as belonging to a model's weights.
struct WeightsIdentity {
  std::string fingerprint;
  std::map<std::string, std::string, std::less<>> notes;
};

// Reads all weights of an ONNX file, and tells `progress` the fraction read. Fails as Runtime::Load
// does.
absl::StatusOr<WeightsIdentity> IdentifyModel(
    const std::string& path, const std::function<absl::Status(double)>& progress = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_IMPORT_TABLES_H_
