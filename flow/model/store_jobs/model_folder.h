// Writes a folder that can be served as it is, wherever it is moved:
//
//   model.onnx     The model, with a stand-in for each table.
//   model-*.data   Its external data, if it has any.
//   larder.txtpb   Its config, which makes the stand-ins placeholders.
//   rows/          An embedded store, with a generation for each model that was written here.
//
// The folder may be written again while it is served:
//
// 1. The tables become a new generation that belongs to the new model's weights. A loaded model
//    with other weights ignores it, and keeps its own generation.
// 2. The new model is loaded with that generation, to prove that it can be served.
// 3. The external data, the config and then the model are renamed into place.
//
// If the config differs from the one before, a reader may find the old model beside the new config
// during step 3, or after a crash in it. Give the stand-ins no rows, so that a table which the
// config leaves out refuses every id.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_MODEL_FOLDER_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_MODEL_FOLDER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/config/config.h"
#include "flow/model/store_jobs/store_progress.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"

namespace larder {

struct FolderTable {
  // Must have an alias, which becomes the table's name in the store.
  TableConfig config;
  // Has no optimizer state, and is only scanned.
  std::shared_ptr<ps::RowStore> rows;
  // An id of a keyed table that gets a row of zeros, if `rows` lacks it.
  std::optional<int64_t> zero_id;
};

// `staged` is a folder on the same file system, whose files are moved: model.onnx and any
// model-*.data, with a name that no earlier model had. Returns the new generation. After a failure
// in step 1 or 2, the folder serves what it did before.
//
// Thread-safe. Fails as ps::Import and Runtime::Load do, and with Aborted while the folder has
// another writer.
absl::StatusOr<ps::Generation> WriteModelFolder(const std::string& staged,
                                                absl::Span<const FolderTable> tables,
                                                const std::string& folder,
                                                const StoreProgress& progress = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_MODEL_FOLDER_H_
