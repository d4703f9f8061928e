// Copying a model's tables into a store.

#ifndef LARDER_FLOW_MODEL_IMPORT_TABLES_H_
#define LARDER_FLOW_MODEL_IMPORT_TABLES_H_

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

struct ImportTablesOptions {
  std::string store_namespace = ps::kDefaultNamespace;
  // Hears which stage the work is in, and how much of that stage is done.
  std::function<void(std::string_view stage, double fraction)> progress;
};

// The note in which such a generation has the path that it was imported from, for people to read.
inline constexpr char kModelPathNote[] = "model.path";

// Streams the tables of an ONNX file into a new generation, which Runtime::Load then finds for this
// model. Fails as Runtime::Load and ps::Import do, and with FailedPrecondition if the model has no
// table that a store can hold.
absl::StatusOr<ps::Generation> ImportTables(const std::string& path, const ps::Store& store,
                                            const ImportTablesOptions& options = {});

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_IMPORT_TABLES_H_
