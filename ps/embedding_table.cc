#include "ps/embedding_table.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/row_format.h"
#include "ps/host_pooler.h"
#include "ps/internal/tables/table_set.h"
#include "ps/internal/tables/table_state.h"

namespace larder::ps {

absl::Status Bags::Validate() const {
  if (!std::ranges::is_sorted(starts) ||
      (starts.empty() ? !ids.empty() : starts.front() != 0 || starts.back() > std::ssize(ids))) {
    return absl::InvalidArgumentError(
        "the bags' starts must begin with 0, never decrease and stay within the ids");
  }
  if (!weights.empty() && (weights.size() != ids.size() || pooling != Pooling::kSum)) {
    return absl::InvalidArgumentError("weights need a sum, and there must be one for each id");
  }
  return absl::OkStatus();
}

EmbeddingTable::EmbeddingTable(RowCache& cache, std::unique_ptr<Table> table)
    : cache_(cache), table_(std::move(table)), pooler_(std::make_unique<HostPooler>(cache)) {}

EmbeddingTable::~EmbeddingTable() = default;

int64_t EmbeddingTable::steps() const { return TableState::Of(table_.get()).steps(); }

void EmbeddingTable::set_steps(int64_t steps) { TableState::Of(table_.get()).set_steps(steps); }

absl::Status EmbeddingTable::Blame(const absl::Status& status) const {
  return TableState::Of(table_.get()).adapter().WithTableName(status);
}

absl::Status EmbeddingTable::CheckRowCount(size_t floats, size_t rows) const {
  if (!schema().type.can_pool()) {
    return Blame(absl::FailedPreconditionError(
        absl::StrCat("its rows are ", schema().type.ToString(), ", which floats cannot hold")));
  }
  if (floats == rows * schema().width) return absl::OkStatus();
  return Blame(absl::InvalidArgumentError(
      absl::StrCat(rows, " rows of width ", schema().width, " are not ", floats, " floats")));
}

absl::Status EmbeddingTable::Lookup(absl::Span<const int64_t> ids, absl::Span<float> rows) const {
  LARDER_RETURN_IF_ERROR(CheckRowCount(rows.size(), ids.size()));
  return pooler_->Pool({.lookup = {table_.get(), ids, std::nullopt}}, rows);
}

absl::Status EmbeddingTable::Pool(const Bags& bags, absl::Span<float> rows) const {
  LARDER_RETURN_IF_ERROR(Blame(bags.Validate()));
  LARDER_RETURN_IF_ERROR(CheckRowCount(rows.size(), bags.starts.size()));
  return pooler_->Pool(
      {{table_.get(), bags.ids, bags.padding_id}, bags.starts, bags.pooling, bags.weights}, rows);
}

void EmbeddingTable::Prefetch(absl::Span<const int64_t> ids,
                              std::optional<int64_t> padding_id) const {
  cache_.Prefetch({{table_.get(), ids, padding_id}});
}

absl::Status EmbeddingTable::Assign(absl::Span<const int64_t> ids, absl::Span<const float> rows) {
  LARDER_RETURN_IF_ERROR(CheckRowCount(rows.size(), ids.size()));
  if (schema().type.quantization() != nullptr && !FitsFormat(schema().type, rows))
    return Blame(absl::InvalidArgumentError("a value is too large to quantise, or not a number"));
  std::vector<int64_t> distinct(ids.begin(), ids.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const size_t width = schema().width;
  return table_->Modify(distinct, Table::Start::kFromZeros, [&](std::byte* records) {
    for (size_t i = 0; i < ids.size(); ++i) {
      const size_t place = std::ranges::lower_bound(distinct, ids[i]) - distinct.begin();
      EncodeRow(schema().type, rows.subspan(i * width, width),
                records + place * schema().record_size());
    }
  });
}

bool EmbeddingTable::can_scan_in_place() const {
  const WritableRows* const rows = TableState::Of(table_.get()).writable_rows();
  return rows != nullptr && rows->is_in_host_memory();
}

absl::Status EmbeddingTable::ScanInPlace(RowStore::Visit visit) const {
  if (!can_scan_in_place())
    return Blame(absl::FailedPreconditionError("it is not writable and whole in host memory"));
  const TableState& state = TableState::Of(table_.get());
  LARDER_ASSIGN_OR_RETURN(const ReaderWriterLock::Guard reading, state.set().BeginReading());
  return state.writable_rows()->Scan(visit);
}

absl::Status EmbeddingTable::CheckCanStep(const Optimizer& optimizer) const {
  LARDER_RETURN_IF_ERROR(Blame(optimizer.Validate()));
  if (const int64_t needed = optimizer.StateWidth(schema().width); needed != schema().state_width) {
    return Blame(absl::InvalidArgumentError(absl::StrCat(
        "the optimizer keeps ", needed, " floats a row, and the table ", schema().state_width)));
  }
  return TableState::Of(table_.get()).CheckCanChange({});
}

absl::Status EmbeddingTable::ApplyGradients(absl::Span<const int64_t> ids,
                                            absl::Span<const float> gradients,
                                            const Optimizer& optimizer) {
  LARDER_RETURN_IF_ERROR(CheckRowCount(gradients.size(), ids.size()));
  LARDER_RETURN_IF_ERROR(CheckCanStep(optimizer));
  const TableState& state = TableState::Of(table_.get());
  return state.set().Step({{.table = state.index(), .ids = ids, .values = gradients}}, optimizer);
}

}  // namespace larder::ps
