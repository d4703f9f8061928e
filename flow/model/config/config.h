// A model's config, as read from larder.txtpb: where its tables' rows are stored, and how their ids
// are treated. See docs/reference/config.md. The structs are plain values, and the functions are
// thread-safe.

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

// Where rows are stored. A field that is empty or 0 takes its value from the wider setting: a
// table's place defaults to the model's.
struct StorePlace {
  std::string store;  // A URI.
  std::string store_namespace;
  int64_t generation = 0;

  friend bool operator==(const StorePlace&, const StorePlace&) = default;
};

struct TableConfig {
  enum class Ids : uint8_t { kAsStored, kDense, kKeyed };
  enum class UnknownIds : uint8_t { kError, kZeros, kRow, kRandom };

  // Whether the model's file holds only a stand-in, whose rows are never read.
  bool IsPlaceholder() const { return !alias.empty() || ids == Ids::kKeyed; }
  const std::string& StoredName() const { return alias.empty() ? name : alias; }
  bool HasRandomRows() const { return unknown_ids == UnknownIds::kRandom || random_new_rows; }

  // The weight's name in the model.
  std::string name;
  // For a placeholder, the name of the stored table that replaces the weight.
  std::string alias;
  StorePlace place;
  // The kind of table that the model expects. A stored table of the other kind is refused.
  Ids ids = Ids::kAsStored;
  // Whether negative ids count from the end, as in ONNX, so that -1 is the last row. The default is
  // true for a dense table. A keyed table never wraps.
  std::optional<bool> wrap_negative_ids;
  UnknownIds unknown_ids = UnknownIds::kError;
  int64_t substitute_id = 0;  // For kRow.
  // A random row's values are uniform within the scale, and depend on the seed and the id.
  uint64_t random_seed = 0;
  float random_scale = 0;

  // The rest applies only while a keyed table trains. A number that is 0 is unset.

  // Whether a new row starts at random, and not as what its id read while it was unknown.
  bool random_new_rows = false;
  // An unknown id gets a row once it has been looked up this many times.
  int64_t admit_after = 0;
  // A row is deleted once this many steps have passed without a lookup of its id.
  int64_t expire_after_steps = 0;

  friend bool operator==(const TableConfig&, const TableConfig&) = default;
};

struct ModelConfig {
  // InvalidArgument for a table without a name, a name given twice, a negative generation,
  // wrapping on a keyed table, random rows with a bad scale, or settings for random, new or
  // stale rows in a table that is not keyed or refuses unknown ids.
  absl::Status Validate() const;

  // Returns null if the config does not name the table.
  const TableConfig* Find(std::string_view table) const;

  StorePlace place;
  std::vector<TableConfig> tables;
  // Whether the model ignores unowned generations.
  bool own_rows_only = false;

  friend bool operator==(const ModelConfig&, const ModelConfig&) = default;
};

inline constexpr char kConfigFileName[] = "larder.txtpb";

// Returns the path at which to write the config of a model, if `model_path` is not a symbolic link.
// To read a config, use find_config.h.
std::string DefaultConfigPath(const std::string& model_path);

// Parses a config's text. A relative `rocksdb:` path is resolved against `folder`. InvalidArgument,
// with the line if it is known, for a mistake or an unknown field; Unimplemented for a later
// version of the format.
absl::StatusOr<ModelConfig> ParseModelConfig(std::string_view text, const std::string& folder);

// Like ParseModelConfig, for a file of up to 1 MiB. Error messages start with the path.
absl::StatusOr<ModelConfig> ReadModelConfig(const std::string& path);

// The text that ParseModelConfig turns into `config` again.
std::string FormatModelConfig(const ModelConfig& config);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_CONFIG_H_
