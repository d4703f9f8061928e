// Where a model's tables come from: its own files, or a generation in a store.

#ifndef LARDER_FLOW_MODEL_TABLE_STORES_H_
#define LARDER_FLOW_MODEL_TABLE_STORES_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/engine.h"
#include "flow/model/runtime.h"
#include "flow/program/program.pb.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"

namespace larder {

// The notes by which a generation proves that it is a model's own; see fingerprint.h.
inline constexpr char kFileStampNote[] = "model.file_stamp";
inline constexpr char kDigestNote[] = "model.digest";
// Followed by a fingerprint, it holds the digest of further weights that the rows belong to.
inline constexpr char kOtherOwnerNote[] = "model.also.";

// A table that is also read whole is a dense weight too, and stays with the others in the file.
inline bool IsStorable(const program::Table& table) { return table.read_whole_by().empty(); }

// DigestOf reads every weight, so the compile cache keeps its result for these very files.
absl::StatusOr<std::string> RememberedDigestOf(const graph::OnnxModel& model,
                                               const RuntimeOptions& runtime,
                                               const LoadOptions& options);

// The weight of the table's name. Fails as FindWeight does.
absl::StatusOr<std::shared_ptr<ps::RowStore>> OpenOwnTable(const program::Table& table,
                                                           const graph::OnnxModel& model,
                                                           bool direct_io);

struct TableStores {
  std::vector<std::shared_ptr<ps::RowStore>> stores;  // For each of the program's tables.
  std::optional<ps::Generation> generation;           // Set if any is in the runtime's store.
};

// Fails as Runtime::Load says.
absl::StatusOr<TableStores> OpenTableStores(const Engine& engine, const program::Program& program,
                                            const graph::OnnxModel& model,
                                            const LoadOptions& options);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLE_STORES_H_
