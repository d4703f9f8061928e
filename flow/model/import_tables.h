// Copying a model's tables into a store.

#ifndef LARDER_FLOW_MODEL_IMPORT_TABLES_H_
#define LARDER_FLOW_MODEL_IMPORT_TABLES_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

struct ImportTablesOptions {
  std::string store_namespace = ps::kDefaultNamespace;
  // Hears which stage the work is in, and how much of that stage is done. Its failure ends the
  // work.
  std::function<absl::Status(std::string_view stage, double fraction)> progress;
  // In place of the larder.txtpb beside the model.
  std::string config_path;
};

// The note in which such a generation has the path that it was imported from, for people to read.
inline constexpr char kModelPathNote[] = "model.path";

// Streams the tables of an ONNX file into a new generation, which Runtime::Load then finds for this
// model. Those that its config calls placeholders are left out. Fails as Runtime::Load
// and ps::Import do, and with FailedPrecondition if the model has no table that a store can hold.
absl::StatusOr<ps::Generation> ImportTables(const std::string& path, const ps::Store& store,
                                            const ImportTablesOptions& options = {});

// What a generation records to belong to a model's weights.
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
