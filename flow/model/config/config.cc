#include "flow/model/config/config.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/hash.h"
#include "base/status.h"
#include "flow/model/config/config.pb.h"
#include "flow/model/config/store_uri.h"
#include "flow/text_format.h"
#include "google/protobuf/text_format.h"

namespace larder {
namespace {

constexpr int kVersion = 1;
constexpr float kDefaultRandomScale = 0.05F;

// Differs from table to table, or equal ids would start with equal rows. Stored configs rely on it,
// so it must never change.
uint64_t DefaultRandomSeed(std::string_view stored_name) {
  uint64_t seed = 0;
  for (const char c : stored_name) seed = HashOf(seed, static_cast<unsigned char>(c));
  return seed;
}

absl::Status Refuse(std::string_view table, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("table '", absl::Utf8SafeCHexEscape(table), "': ", cause));
}

template <typename Message>
StorePlace PlaceOf(const Message& message, const std::string& folder) {
  return {ResolveStoreUri(message.store(), folder), message.store_namespace(),
          message.generation()};
}

template <typename Message>
void WritePlace(const StorePlace& place, Message& message) {
  message.set_store(place.store);
  message.set_store_namespace(place.store_namespace);
  message.set_generation(place.generation);
}

absl::StatusOr<TableConfig> TableOf(const config_file::Table& table, const std::string& folder) {
  using File = config_file::Table;
  if (!File::Ids_IsValid(table.ids())) return Refuse(table.name(), "ids must be DENSE or KEYED");
  if (!File::UnknownIds_IsValid(table.unknown_ids()))
    return Refuse(table.name(), "unknown_ids must be ERROR, ZEROS, ROW or RANDOM");
  if ((table.unknown_ids() == File::ROW) != (table.substitute_case() != File::SUBSTITUTE_NOT_SET))
    return Refuse(table.name(), "'unknown_ids: ROW' and substitute_id go together");
  const bool is_random = table.unknown_ids() == File::RANDOM || table.random_new_rows();
  if (!is_random && (table.has_random_seed() || table.has_random_scale())) {
    return Refuse(table.name(),
                  "random_seed and random_scale need 'unknown_ids: RANDOM' or random_new_rows");
  }
  if (table.has_alias() && table.alias().empty()) return Refuse(table.name(), "its alias is empty");
  TableConfig config{.name = table.name(),
                     .alias = table.alias(),
                     .place = PlaceOf(table, folder),
                     .ids = static_cast<TableConfig::Ids>(table.ids()),
                     .wrap_negative_ids = table.has_wrap_negative_ids()
                                              ? std::optional(table.wrap_negative_ids())
                                              : std::nullopt,
                     .unknown_ids = static_cast<TableConfig::UnknownIds>(table.unknown_ids()),
                     .substitute_id = table.has_substitute_uint64_id()
                                          ? static_cast<int64_t>(table.substitute_uint64_id())
                                          : table.substitute_id(),
                     .random_seed = table.random_seed(),
                     .random_scale = table.random_scale(),
                     .random_new_rows = table.random_new_rows(),
                     .admit_after = table.admit_after(),
                     .expire_after_steps = table.expire_after_steps()};
  if (is_random && !table.has_random_seed())
    config.random_seed = DefaultRandomSeed(config.StoredName());
  if (is_random && !table.has_random_scale()) config.random_scale = kDefaultRandomScale;
  return config;
}

absl::Status ValidateVocabulary(const TableConfig& table) {
  if (table.admit_after < 0 || table.expire_after_steps < 0)
    return Refuse(table.name, "admit_after and expire_after_steps must not be negative");
  if (!table.random_new_rows && table.admit_after == 0 && table.expire_after_steps == 0)
    return absl::OkStatus();
  if (table.ids == TableConfig::Ids::kKeyed && table.unknown_ids != TableConfig::UnknownIds::kError)
    return absl::OkStatus();
  return Refuse(table.name,
                "random_new_rows, admit_after and expire_after_steps need 'ids: KEYED', and "
                "unknown_ids to say what an id without a row reads");
}

}  // namespace

absl::Status ModelConfig::Validate() const {
  constexpr std::string_view kNegative = "generations count from 1";
  if (place.generation < 0) return absl::InvalidArgumentError(kNegative);
  std::set<std::string_view> names;
  for (const TableConfig& table : tables) {
    if (table.name.empty()) return absl::InvalidArgumentError("a table has no name");
    if (!names.insert(table.name).second) return Refuse(table.name, "it is described twice");
    if (table.place.generation < 0) return Refuse(table.name, kNegative);
    if (table.ids == TableConfig::Ids::kKeyed && table.wrap_negative_ids == true)
      return Refuse(table.name, "keyed ids never wrap");
    if (table.unknown_ids == TableConfig::UnknownIds::kRandom &&
        table.ids != TableConfig::Ids::kKeyed)
      return Refuse(table.name, "'unknown_ids: RANDOM' needs 'ids: KEYED'");
    if (!std::isfinite(table.random_scale) || table.random_scale < 0)
      return Refuse(table.name, "random_scale must be finite and not negative");
    LARDER_RETURN_IF_ERROR(ValidateVocabulary(table));
  }
  return absl::OkStatus();
}

const TableConfig* ModelConfig::Find(std::string_view table) const {
  const auto found = std::ranges::find(tables, table, &TableConfig::name);
  return found == tables.end() ? nullptr : &*found;
}

std::string DefaultConfigPath(const std::string& model_path) {
  return std::filesystem::path(model_path).replace_filename(kConfigFileName);
}

absl::StatusOr<ModelConfig> ParseModelConfig(std::string_view text, const std::string& folder) {
  config_file::Config parsed;
  LARDER_RETURN_IF_ERROR(ParseTextFormat(text, kVersion, parsed));
  ModelConfig config = {.place = PlaceOf(parsed, folder), .own_rows_only = parsed.own_rows_only()};
  for (const config_file::Table& table : parsed.table()) {
    LARDER_ASSIGN_OR_RETURN(config.tables.emplace_back(), TableOf(table, folder));
  }
  LARDER_RETURN_IF_ERROR(config.Validate());
  return config;
}

absl::StatusOr<ModelConfig> ReadModelConfig(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadTextFormatFile(path));
  absl::StatusOr<ModelConfig> config =
      ParseModelConfig(text, std::filesystem::path(path).parent_path());
  if (!config.ok()) return Annotate(config.status(), path);
  return config;
}

std::string FormatModelConfig(const ModelConfig& config) {
  using File = config_file::Table;
  config_file::Config message;
  message.set_version(kVersion);
  WritePlace(config.place, message);
  message.set_own_rows_only(config.own_rows_only);
  for (const TableConfig& table : config.tables) {
    File& written = *message.add_table();
    written.set_name(table.name);
    if (!table.alias.empty()) written.set_alias(table.alias);
    WritePlace(table.place, written);
    written.set_ids(static_cast<File::Ids>(table.ids));
    if (table.wrap_negative_ids.has_value())
      written.set_wrap_negative_ids(*table.wrap_negative_ids);
    written.set_unknown_ids(static_cast<File::UnknownIds>(table.unknown_ids));
    if (table.unknown_ids == TableConfig::UnknownIds::kRow)
      written.set_substitute_id(table.substitute_id);
    written.set_random_new_rows(table.random_new_rows);
    written.set_admit_after(table.admit_after);
    written.set_expire_after_steps(table.expire_after_steps);
    if (table.HasRandomRows()) {
      written.set_random_seed(table.random_seed);
      written.set_random_scale(table.random_scale);
    }
  }
  std::string text;
  return google::protobuf::TextFormat::PrintToString(message, &text) ? text : "";
}

}  // namespace larder
