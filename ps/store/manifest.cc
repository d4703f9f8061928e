#include "ps/store/manifest.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/sha256.h"

namespace larder::ps {
namespace {

constexpr std::string_view kMagic = "larder-tables";
constexpr int kFormat = 1;

template <typename... Fields>
void AppendLine(std::string& text, std::string_view kind, const Fields&... fields) {
  text += kind;
  (absl::StrAppend(&text, "\t", absl::CEscape(absl::StrCat(fields))), ...);
  text += '\n';
}

// Takes what it can from a line. The caller notices the rest by encoding the result again.
void ReadLine(std::string_view line, int& format, Generation& generation) {
  std::vector<std::string> fields = absl::StrSplit(line, '\t');
  for (std::string& field : fields) {
    if (std::string plain; absl::CUnescape(field, &plain)) field = std::move(plain);
  }
  const auto read = [&](size_t i, auto& number) {
    if (!absl::SimpleAtoi(fields[i], &number)) number = 0;
  };
  if (fields[0] == kMagic && fields.size() >= 2) {
    read(1, format);
  } else if (fields[0] == "generation" && fields.size() == 7) {
    generation.spec.space = fields[1];
    read(2, generation.number);
    read(3, generation.stamp);
    read(4, generation.created_unix_seconds);
    generation.published = fields[5] == "published";
    generation.spec.fingerprint = fields[6];
  } else if (fields[0] == "table" && fields.size() == 7) {
    TableSchema& table = generation.spec.tables.emplace_back();
    table.name = fields[1];
    read(2, table.rows);
    read(3, table.width);
    table.type = fields[4] == NameOf(DType::kFloat16) ? DType::kFloat16 : DType::kFloat32;
    table.keyed = fields[5] == "keyed";
    read(6, table.state_width);
  } else if (fields[0] == "note" && fields.size() == 3) {
    generation.spec.notes[fields[1]] = fields[2];
  }
}

}  // namespace

std::string EncodeManifest(const Generation& generation) {
  const GenerationSpec& spec = generation.spec;
  std::string text;
  AppendLine(text, kMagic, kFormat);
  AppendLine(text, "generation", spec.space, generation.number, generation.stamp,
             generation.created_unix_seconds, generation.published ? "published" : "unfinished",
             spec.fingerprint);
  for (const TableSchema& table : spec.tables) {
    AppendLine(text, "table", table.name, table.rows, table.width, NameOf(table.type),
               table.keyed ? "keyed" : "dense", table.state_width);
  }
  for (const auto& [key, value] : spec.notes) AppendLine(text, "note", key, value);
  AppendLine(text, "sha256", Sha256Of(text).Hex());
  return text;
}

absl::StatusOr<Generation> DecodeManifest(std::string_view text) {
  int format = 0;
  Generation generation;
  for (const std::string_view line : absl::StrSplit(text, '\n')) ReadLine(line, format, generation);
  if (format > kFormat) {
    return absl::FailedPreconditionError(absl::StrCat(
        "it has format ", format, ", and this version of Larder reads format ", kFormat));
  }
  if (EncodeManifest(generation) != text || !generation.spec.Validate().ok()) {
    return absl::DataLossError("its manifest is damaged");
  }
  return generation;
}

}  // namespace larder::ps
