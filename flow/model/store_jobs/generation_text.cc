#include "flow/model/store_jobs/generation_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"

namespace larder {

int64_t RowsOf(const ps::Generation& generation) {
  int64_t rows = 0;
  for (const ps::TableSchema& table : generation.spec.tables) rows += table.rows;
  return rows;
}

int64_t BytesOf(const ps::Generation& generation) {
  int64_t bytes = 0;
  for (const ps::TableSchema& table : generation.spec.tables) bytes += table.byte_size();
  return bytes;
}

std::string StateOf(const ps::Generation& generation) {
  if (!generation.damage.ok())
    return absl::IsDataLoss(generation.damage) ? "damaged" : "newer format";
  return generation.pinned ? "pinned" : generation.published ? "published" : "unfinished";
}

std::string KindOf(const ps::Generation& generation) {
  if (generation.kind() == ps::Generation::Kind::kImport) return "import";
  return generation.kind() == ps::Generation::Kind::kUpdate ? "update" : "compaction";
}

const ps::TableLayer* LayerOf(const ps::Generation& generation, size_t position) {
  const auto layer = std::ranges::find(generation.table_layers, position, &ps::TableLayer::table);
  return layer == generation.table_layers.end() ? nullptr : &*layer;
}

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Summary(const ps::Generation& generation) {
  return absl::StrCat(
      "generation ", generation.name(), " (", Counted(std::ssize(generation.spec.tables), "table"),
      ", ", Counted(RowsOf(generation), "row"), ", ", FormatByteSize(BytesOf(generation)), ")");
}

}  // namespace larder
