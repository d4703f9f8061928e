#include "ps/store/flat/head.h"

#include <algorithm>
#include <type_traits>

#include "ps/store/flat/crc32c.h"

namespace larder::ps {
namespace {

// Passes each number to `field` in the stored order. `field` may set the number.
template <typename Field>
void ForEachField(FlatHead& head, Field field) {
  constexpr size_t kMaxRuns = 64;  // Runs more than double in size.
  const auto fields = [&](auto&... numbers) { (field(numbers), ...); };
  fields(head.rows_file, head.salt, head.rows_size, head.state_file, head.state_checksum);
  for (TableRoot& table : head.tables) {
    size_t runs = table.runs.size();
    fields(table.start, table.packed, table.numbered, runs);
    table.runs.resize(std::min(runs, kMaxRuns));
    for (RunRoot& run : table.runs) fields(run.entry.id, run.entry.offset, run.count);
  }
}

}  // namespace

std::string EncodeHead(FlatHead head) {
  std::string bytes;
  const auto append = [&](auto number) {
    const auto word = static_cast<uint64_t>(number);
    bytes.append(reinterpret_cast<const char*>(&word), sizeof(word));
  };
  ForEachField(head, append);
  append(Crc32c(0, bytes.data(), bytes.size()));
  return bytes;
}

std::optional<FlatHead> DecodeHead(std::string_view bytes, size_t tables) {
  FlatHead head{.tables = std::vector<TableRoot>(tables)};
  std::string_view rest = bytes;
  ForEachField(head, [&](auto& number) {
    uint64_t word = 0;
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&word), sizeof(word)));
    number = static_cast<std::remove_reference_t<decltype(number)>>(word);
  });
  if (EncodeHead(head) != bytes) return std::nullopt;
  return head;
}

}  // namespace larder::ps
