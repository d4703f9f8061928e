#include "ps/store/generations/manifest.h"

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/sha256.h"
#include "ps/store/generations/layer.h"

namespace larder::ps {
namespace {

constexpr std::string_view kMagic = "larder-tables";
constexpr int kFormatOfAllRowTypes = 3;
constexpr int kNewestFormat = kFormatOfAllRowTypes;

template <typename... Fields>
void AppendLine(std::string& text, std::string_view kind, const Fields&... fields) {
  text += kind;
  (absl::StrAppend(&text, "\t", absl::CEscape(absl::StrCat(fields))), ...);
  text += '\n';
}

// Parses a line leniently. The caller detects malformed input by encoding the result again and
// comparing.
void ReadLine(std::string_view line, Generation& generation) {
  std::vector<std::string> fields = absl::StrSplit(line, '\t');
  for (std::string& field : fields) {
    if (std::string plain; absl::CUnescape(field, &plain)) field = std::move(plain);
  }
  const auto read = [&](size_t i, auto& number) {
    if (!absl::SimpleAtoi(fields[i], &number)) number = 0;
  };
  if (fields[0] == kMagic && fields.size() >= 2) {
    read(1, generation.format);
  } else if (fields[0] == "generation" && fields.size() == 7) {
    generation.spec.store_namespace = fields[1];
    read(2, generation.number);
    read(3, generation.stamp);
    read(4, generation.created_unix_seconds);
    generation.published = fields[5] == "published";
    generation.resumable = fields[5] == "resumable";
    generation.spec.fingerprint = fields[6];
  } else if (fields[0] == "parent" && fields.size() == 3) {
    read(1, generation.parent);
    read(2, generation.parent_stamp);
  } else if (fields[0] == "beneath" && fields.size() == 3) {
    GenerationId& id = generation.beneath.emplace_back();
    read(1, id.number);
    read(2, id.stamp);
  } else if (fields[0] == "layer" && fields.size() == 5) {
    TableLayer& layer = generation.table_layers.emplace_back();
    read(1, layer.table);
    read(2, layer.upserts);
    read(3, layer.deletes);
    read(4, layer.stored_rows);
  } else if (fields[0] == "table" && fields.size() == 7) {
    TableSchema& table = generation.spec.tables.emplace_back();
    table.name = fields[1];
    read(2, table.rows);
    read(3, table.width);
    table.type = RowFormat::Parse(fields[4]).value_or(DType::kFloat32);
    table.keyed = fields[5] == "keyed";
    read(6, table.state_width);
  } else if (fields[0] == "note" && fields.size() == 3) {
    generation.spec.notes[fields[1]] = fields[2];
  }
}

std::string_view StateOf(const Generation& generation) {
  if (generation.published) return "published";
  return generation.resumable ? "resumable" : "unfinished";
}

// Whether the parent and the generations beneath are all earlier than the generation, and in order.
bool HasSoundHistory(const Generation& generation) {
  if (generation.parent != 0 && (generation.parent < 0 || generation.parent >= generation.number))
    return false;
  int64_t last = 0;
  for (const GenerationId id : generation.beneath) {
    if (id.number <= last || id.number > generation.parent) return false;
    last = id.number;
  }
  return true;
}

bool HasSoundLayer(const Generation& generation) {
  if (generation.beneath.empty()) return generation.table_layers.empty();
  const auto within = [](int64_t count, int64_t limit) { return count >= 0 && count <= limit; };
  size_t next = 0;
  for (const TableLayer& layer : generation.table_layers) {
    if (layer.table < next || layer.table >= generation.spec.tables.size() ||
        !within(layer.stored_rows, kMaxLayerRows) || !within(layer.upserts, layer.stored_rows) ||
        !within(layer.deletes, layer.stored_rows - layer.upserts)) {
      return false;
    }
    next = layer.table + 1;
  }
  return !generation.resumable &&
         std::ranges::all_of(StoredTables(generation),
                             [](const TableSchema& table) { return table.Validate().ok(); });
}

}  // namespace

int FormatFor(const GenerationSpec& spec, int least) {
  const auto is_in_every_format = [](const TableSchema& table) {
    return table.type == DType::kFloat32 || table.type == DType::kFloat16;
  };
  return std::ranges::all_of(spec.tables, is_in_every_format) ? least : kFormatOfAllRowTypes;
}

std::string EncodeManifest(const Generation& generation) {
  const GenerationSpec& spec = generation.spec;
  std::string text;
  AppendLine(text, kMagic, generation.format);
  AppendLine(text, "generation", spec.store_namespace, generation.number, generation.stamp,
             generation.created_unix_seconds, StateOf(generation), spec.fingerprint);
  if (generation.parent != 0)
    AppendLine(text, "parent", generation.parent, generation.parent_stamp);
  for (const GenerationId id : generation.beneath) AppendLine(text, "beneath", id.number, id.stamp);
  for (const TableSchema& table : spec.tables) {
    AppendLine(text, "table", table.name, table.rows, table.width, table.type.ToString(),
               table.keyed ? "keyed" : "dense", table.state_width);
  }
  for (const TableLayer& layer : generation.table_layers)
    AppendLine(text, "layer", layer.table, layer.upserts, layer.deletes, layer.stored_rows);
  for (const auto& [key, value] : spec.notes) AppendLine(text, "note", key, value);
  AppendLine(text, "sha256", Sha256Of(text).Hex());
  return text;
}

absl::StatusOr<Generation> DecodeManifest(std::string_view text) {
  Generation generation;
  for (const std::string_view line : absl::StrSplit(text, '\n')) ReadLine(line, generation);
  if (generation.format > kNewestFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has format ", generation.format,
                     ", and this version of Larder reads formats up to ", kNewestFormat));
  }
  if (generation.format < 1 || EncodeManifest(generation) != text ||
      !generation.spec.Validate().ok() || !HasSoundHistory(generation) ||
      !HasSoundLayer(generation)) {
    return absl::DataLossError("its manifest is damaged");
  }
  return generation;
}

}  // namespace larder::ps
