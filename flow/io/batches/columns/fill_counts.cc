#include "flow/io/batches/columns/fill_counts.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flow/io/formats/text.h"

namespace larder {

void FillCounts::Add(const std::string& column, int64_t cells) {
  const std::scoped_lock lock(mutex_);
  counts_[column] += cells;
}

std::map<std::string, int64_t> FillCounts::ByColumn() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

std::string FillCounts::Summary() const {
  int64_t total = 0;
  std::vector<std::string> parts;
  for (const auto& [column, cells] : ByColumn()) {
    total += cells;
    parts.push_back(absl::StrCat(cells, " in ", Quoted(column)));
  }
  if (total == 0) return "";
  return absl::StrCat("filled ", total,
                      total == 1 ? " empty cell: " : " empty cells: ", absl::StrJoin(parts, ", "));
}

}  // namespace larder
