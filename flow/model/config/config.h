// A model's settings: where its tables' rows are, and how ids are treated. See
// docs/reference/config.md.

#ifndef LARDER_FLOW_MODEL_CONFIG_CONFIG_H_
#define LARDER_FLOW_MODEL_CONFIG_CONFIG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

// Where rows are. What is empty, or 0, is left to the next wider setting.
struct StorePlace {
  std::string store;  // A URI.
  std::string store_namespace;
  int64_t generation = 0;

  friend bool operator==(const StorePlace&, const StorePlace&) = default;
};

struct TableConfig {
  enum class Ids : uint8_t { kAsStored, kDense, kKeyed };
  enum class UnknownIds : uint8_t { kError, kZeros, kRow };

  // Whether the model's file holds only a stand-in, whose rows are never read.
  bool IsPlaceholder() const { return !alias.empty() || ids == Ids::kKeyed; }
  const std::string& StoredName() const { return alias.empty() ? name : alias; }

  // The weight's name in the model.
  std::string name;
  // The stored table that takes its place.
  std::string alias;
  StorePlace place;
  // A stored table of the other kind is refused.
  Ids ids = Ids::kAsStored;
  // Whether -1 is the last row, as in ONNX. Unset, it is for a dense table. A keyed one never
  // wraps.
  std::optional<bool> wrap_negative_ids;
  UnknownIds unknown_ids = UnknownIds::kError;
  int64_t substitute_id = 0;  // For kRow.

  friend bool operator==(const TableConfig&, const TableConfig&) = default;
};

struct ModelConfig {
  // InvalidArgument for a table without a name, a name given twice, a negative generation, or
  // wrapping on a keyed table.
  absl::Status Validate() const;

  // Null if there are no settings for it.
  const TableConfig* Find(std::string_view table) const;

  StorePlace place;
  std::vector<TableConfig> tables;
  // Whether generations that belong to no weights are passed over.
  bool own_rows_only = false;

  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;
};

inline constexpr char kConfigFileName[] = "larder.txtpb";

// Where to write the config of a model that is no link. To read one, use find_config.h.
std::string DefaultConfigPath(const std::string& model_path);

// A relative `rocksdb:` path starts from `folder`. InvalidArgument, with the line where there is
// one, for a mistake or an unknown field; Unimplemented for a later version of the format.
absl::StatusOr<ModelConfig> ParseModelConfig(std::string_view text, const std::string& folder);

// Likewise for a file of up to 1 MiB. Messages start with the path.
absl::StatusOr<ModelConfig> ReadModelConfig(const std::string& path);

// The text that ParseModelConfig turns into `config` again.
std::string FormatModelConfig(const ModelConfig& config);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_CONFIG_H_
