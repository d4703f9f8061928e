#include "ps/store/generations/copy_tables.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/numbers/hash.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// Splits the ids by hash into `parts` partitions, and looks for a repeated id in partition `part`.
std::optional<int64_t> FindRepeatInPart(RowStore& source, uint64_t part, uint64_t parts) {
  std::vector<int64_t> ids;
  std::optional<int64_t> repeat;
  const auto look = [&] {
    std::ranges::sort(ids);
    if (const auto found = std::ranges::adjacent_find(ids); found != ids.end()) repeat = *found;
  };
  const auto collect = [&](absl::Span<const RowRef> block) {
    for (const RowRef& row : block) {
      if (Mix(static_cast<uint64_t>(row.id)) % parts != part) continue;
      ids.push_back(row.id);
      // An id that comes very often must not fill the memory.
      if (std::has_single_bit(ids.size())) look();
      if (repeat) return absl::CancelledError();
    }
    return absl::OkStatus();
  };
  if (source.Scan(collect).ok()) look();
  return repeat;
}

// Builds the error for a source that repeats ids. Checking each id as it is written would slow
// every import, so only a failed import searches for an example, with bounded memory and passes.
absl::Status RepeatedIds(RowStore& source, int64_t written, int64_t distinct) {
  constexpr uint64_t kIdsPerPass = 24'000'000;
  constexpr uint64_t kMaxPasses = 4;
  const uint64_t parts = static_cast<uint64_t>(written) / kIdsPerPass + 1;
  std::string example;
  for (uint64_t part = 0; part < std::min(parts, kMaxPasses) && example.empty(); ++part) {
    if (const std::optional<int64_t> id = FindRepeatInPart(source, part, parts))
      example = absl::StrCat("; id ", *id, " comes twice");
  }
  return absl::InvalidArgumentError(
      absl::StrCat("table '", source.schema().name, "' has duplicate keys: only ", distinct,
                   " of its ", written, " ids are distinct", example));
}

absl::Status Fill(Edit& edit, absl::Span<const std::shared_ptr<RowStore>> sources,
                  const ImportProgress& progress) {
  std::vector<int64_t> written(sources.size());
  int64_t done = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    RowStore& target = *edit.tables()->tables()[i];
    LARDER_RETURN_IF_ERROR(sources[i]->Scan([&](absl::Span<const RowRef> block) {
      LARDER_RETURN_IF_ERROR(edit.WithGenerationName(target.Write(block)));
      written[i] += std::ssize(block);
      done += std::ssize(block);
      return progress ? progress(done) : absl::OkStatus();
    }));
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<int64_t> counts, edit.CountRows());
  for (size_t i = 0; i < sources.size(); ++i) {
    if (counts[i] == written[i]) continue;
    edit.Discard().IgnoreError();
    return RepeatedIds(*sources[i], written[i], counts[i]);
  }
  LARDER_ASSIGN_OR_RETURN(Generation whole, edit.WithRowCounts(counts));
  return edit.Publish(std::move(whole));
}

}  // namespace

absl::StatusOr<Generation> CopyTables(Edit& edit, Generation generation,
                                      absl::Span<const std::shared_ptr<RowStore>> sources,
                                      const ImportProgress& progress) {
  return edit.Write(std::move(generation), [&] { return Fill(edit, sources, progress); });
}

}  // namespace larder::ps
