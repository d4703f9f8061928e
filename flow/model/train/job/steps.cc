#include "flow/model/train/job/steps.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/status.h"

namespace larder {

absl::StatusOr<std::vector<Batch>> Steps::Take(int64_t rows) {
  std::vector<Batch> parts;
  while (!at_end_ && std::ssize(waiting_) < rows) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, batches_.Next());
    at_end_ = !batch.has_value();
    if (!batch.has_value() || batch->rows == 0) continue;
    if (!regroups_ || (waiting_.empty() && batch->rows == rows)) {
      parts.push_back(*std::move(batch));
      return parts;
    }
    LARDER_RETURN_IF_ERROR(codec_.Split(*std::move(batch), waiting_));
  }
  const auto end = waiting_.begin() + std::min(rows, std::ssize(waiting_));
  std::map<std::string, std::vector<std::string>> groups;
  for (auto row = waiting_.begin(); row != end; ++row)
    groups[std::string(codec_.ShapeOf(*row))].push_back(std::move(*row));
  waiting_.erase(waiting_.begin(), end);
  for (const auto& [shape, group] : groups) {
    LARDER_ASSIGN_OR_RETURN(parts.emplace_back(), codec_.Join(group));
  }
  return parts;
}

int64_t RowsIn(const std::vector<Batch>& parts) {
  int64_t rows = 0;
  for (const Batch& part : parts) rows += part.rows;
  return rows;
}

}  // namespace larder
