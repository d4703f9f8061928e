#include "ps/store/flat/head.h"

#include <algorithm>
#include <type_traits>

#include "ps/store/flat/crc32c.h"

namespace larder::ps {
namespace {

// Passes each number to `field` in the stored order. `field` may set the number.
template <typename Field>
void ForEachField(FlatHead& head, size_t tables, Field field) {
  // This only bounds a damaged head. Each saved run is at least twice as large as the next.
  constexpr size_t kMaxRuns = 64;
  const auto fields = [&](auto&... numbers) { (field(numbers), ...); };
  size_t groups = head.groups.size();
  fields(head.state_file, head.state_checksum, groups);
  groups = std::max<size_t>(std::min(groups, tables), 1);
  head.groups.resize(groups);
  for (size_t i = 0; i < groups; ++i) {
    GroupRoot& group = head.groups[i];
    fields(group.file, group.salt, group.size);
    group.tables.resize((tables + groups - 1 - i) / groups);
    for (TableRoot& table : group.tables) {
      size_t runs = table.runs.size();
      fields(table.start, table.packed, table.numbered, runs);
      table.runs.resize(std::min(runs, kMaxRuns));
      for (RunRoot& run : table.runs) fields(run.entry.id, run.entry.offset, run.count);
    }
  }
}

}  // namespace

std::string EncodeHead(FlatHead head) {
  std::string bytes;
  const auto append = [&](auto number) {
    const auto word = static_cast<uint64_t>(number);
    bytes.append(reinterpret_cast<const char*>(&word), sizeof(word));
  };
  size_t tables = 0;
  for (const GroupRoot& group : head.groups) tables += group.tables.size();
  ForEachField(head, tables, append);
  append(Crc32c(0, bytes.data(), bytes.size()));
  return bytes;
}

std::optional<FlatHead> DecodeHead(std::string_view bytes, size_t tables) {
  FlatHead head;
  std::string_view rest = bytes;
  ForEachField(head, tables, [&](auto& number) {
    uint64_t word = 0;
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&word), sizeof(word)));
    number = static_cast<std::remove_reference_t<decltype(number)>>(word);
  });
  if (EncodeHead(head) != bytes) return std::nullopt;
  return head;
}

}  // namespace larder::ps
