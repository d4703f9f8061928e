#include "tools/ctl/generation_text.h"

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

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Summary(const ps::Generation& generation) {
  return absl::StrCat(
      "generation ", generation.name(), " (", Counted(std::ssize(generation.spec.tables), "table"),
      ", ", Counted(RowsOf(generation), "row"), ", ", FormatByteSize(BytesOf(generation)), ")");
}

}  // namespace larder
