// Writes a folder that can be served as it is, wherever it is moved:
//
//   model.onnx     The model, with a stand-in for each table.
//   model-*.data   Its external data, if it has any. The * is 32 hexadecimal digits.
//   larder.txtpb   Its config, which makes the stand-ins placeholders.
//   rows/          An embedded store, with a generation for each model that was written here.
//
// The folder may be written again while it is served:
//
// 1. The tables become a new generation that belongs to the new model's weights. A loaded model
//    with other weights ignores it, and keeps its own generation.
// 2. The caller may load the new model from where it is staged, and try it.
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
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/file.h"
#include "flow/model/config/config.h"
#include "flow/model/store_jobs/store_progress.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"
#include "ps/store/store.h"

namespace larder {

struct FolderTable {
  // Must have an alias, which becomes the table's name in the store.
  TableConfig config;
  // Has no optimizer state, and is only scanned.
  std::shared_ptr<ps::RowStore> rows;
  // An id of a keyed table that gets a row of zeros, if `rows` lacks it.
  std::optional<int64_t> zero_id;
};

// A model that is ready to replace a folder's model. It holds the exclusive right to write the
// folder. Until it is committed, the folder serves what it did before. Not thread-safe.
class ModelFolderDraft {
 public:
  // Takes step 1, and writes a config into `staged`. That is a folder on the same file system, with
  // model.onnx and any model-*.data, whose name no earlier model had. Fails as ps::Import does, and
  // with Aborted while `folder` has another writer.
  static absl::StatusOr<std::unique_ptr<ModelFolderDraft>> Begin(
      std::string staged, absl::Span<const FolderTable> tables, std::string folder,
      const StoreProgress& progress = nullptr);

  ~ModelFolderDraft() { Close(); }

  // Changes the rule of every keyed table in the config that Commit writes.
  void SetUnknownKeys(TableConfig::UnknownIds rule);

  // Takes step 3, and returns the new generation. FailedPrecondition after Commit or Close.
  absl::StatusOr<ps::Generation> Commit();

  // Releases the folder. Drops the new generation, unless Commit has been called.
  void Close();

 private:
  ModelFolderDraft(std::string staged, std::string folder, FileDescriptor lock, ps::Store store)
      : staged_(std::move(staged)),
        folder_(std::move(folder)),
        lock_(std::move(lock)),
        store_(std::move(store)) {}

  const std::string staged_;
  const std::string folder_;
  FileDescriptor lock_;
  const ps::Store store_;
  ModelConfig config_;
  std::optional<ps::Generation> generation_;  // Set until the draft ends.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_MODEL_FOLDER_H_
