#include "ps/embedding_table.h"

#include <algorithm>
#include <cmath>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/host_pooler.h"
#include "ps/internal/gate.h"
#include "ps/internal/row_values.h"

namespace larder::ps {
namespace {

// A list of ids as its distinct ones, ascending, each with the places where it occurs, ascending.
class Occurrences {
 public:
  explicit Occurrences(absl::Span<const int64_t> ids) {
    std::vector<std::pair<int64_t, size_t>> sorted(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) sorted[i] = {ids[i], i};
    std::ranges::sort(sorted);
    for (const auto& [id, place] : sorted) {
      if (distinct_.empty() || distinct_.back() != id) {
        distinct_.push_back(id);
        starts_.push_back(places_.size());
      }
      places_.push_back(place);
    }
    starts_.push_back(places_.size());
  }

  const std::vector<int64_t>& distinct() const { return distinct_; }
  absl::Span<const size_t> PlacesOf(size_t i) const {
    return absl::MakeSpan(places_).subspan(starts_[i], starts_[i + 1] - starts_[i]);
  }

 private:
  std::vector<int64_t> distinct_;
  std::vector<size_t> starts_;
  std::vector<size_t> places_;
};

absl::Status CheckBags(const Bags& bags) {
  if (!std::ranges::is_sorted(bags.starts) ||
      (bags.starts.empty()
           ? !bags.ids.empty()
           : bags.starts.front() != 0 || bags.starts.back() > std::ssize(bags.ids))) {
    return absl::InvalidArgumentError(
        "the bags' starts must begin with 0, never decrease and stay within the ids");
  }
  if (!bags.weights.empty() &&
      (bags.weights.size() != bags.ids.size() || bags.pooling != Pooling::kSum)) {
    return absl::InvalidArgumentError("weights need a sum, and there must be one for each id");
  }
  return absl::OkStatus();
}

void Step(const TableSchema& schema, const OptimizerStep& step, const Occurrences& occurrences,
          absl::Span<const float> gradients, std::byte* record) {
  std::vector<float> sum(schema.width);
  std::vector<float> row(schema.width);
  std::vector<float> state(schema.state_width);
  for (size_t i = 0; i < occurrences.distinct().size(); ++i, record += schema.record_size()) {
    std::ranges::fill(sum, 0.0F);
    for (const size_t place : occurrences.PlacesOf(i)) {
      for (size_t j = 0; j < sum.size(); ++j) sum[j] += gradients[place * sum.size() + j];
    }
    LoadRow(schema.type, record, absl::MakeSpan(row));
    LoadRow(DType::kFloat32, record + schema.row_size(), absl::MakeSpan(state));
    step.Apply(sum, absl::MakeSpan(row), absl::MakeSpan(state));
    StoreRow(schema.type, row, record);
    StoreRow(DType::kFloat32, state, record + schema.row_size());
  }
}

}  // namespace

EmbeddingTable::EmbeddingTable(RowCache& cache, std::unique_ptr<Table> table, bool bounded,
                               Gate& changes)
    : cache_(cache),
      table_(std::move(table)),
      bounded_(bounded),
      changes_(changes),
      pooler_(std::make_unique<HostPooler>(cache)) {}

EmbeddingTable::~EmbeddingTable() = default;

absl::Status EmbeddingTable::Blame(const absl::Status& status) const {
  return status.ok() ? status : Annotate(status, absl::StrCat("table '", schema().name, "'"));
}

absl::Status EmbeddingTable::CheckRowCount(size_t floats, size_t rows) const {
  if (floats == rows * schema().width) return absl::OkStatus();
  return Blame(absl::InvalidArgumentError(
      absl::StrCat(rows, " rows of width ", schema().width, " are not ", floats, " floats")));
}

absl::Status EmbeddingTable::CheckKnown(const Bags& bags) const {
  if (!bounded_) return absl::OkStatus();
  for (const int64_t id : bags.ids) {
    if (!schema().Admits(id) && id != bags.padding_id)
      return Blame(absl::NotFoundError(absl::StrCat("no row has the id ", id)));
  }
  return absl::OkStatus();
}

absl::Status EmbeddingTable::Lookup(absl::Span<const int64_t> ids, absl::Span<float> rows) const {
  LARDER_RETURN_IF_ERROR(CheckRowCount(rows.size(), ids.size()));
  LARDER_RETURN_IF_ERROR(CheckKnown({.ids = ids}));
  return pooler_->Pool({.lookup = {table_.get(), ids, std::nullopt}}, rows);
}

absl::Status EmbeddingTable::Pool(const Bags& bags, absl::Span<float> rows) const {
  LARDER_RETURN_IF_ERROR(Blame(CheckBags(bags)));
  LARDER_RETURN_IF_ERROR(CheckRowCount(rows.size(), bags.starts.size()));
  LARDER_RETURN_IF_ERROR(CheckKnown(bags));
  return pooler_->Pool(
      {{table_.get(), bags.ids, bags.padding_id}, bags.starts, bags.pooling, bags.weights}, rows);
}

void EmbeddingTable::Prefetch(absl::Span<const int64_t> ids,
                              std::optional<int64_t> padding_id) const {
  cache_.Prefetch({{table_.get(), ids, padding_id}});
}

absl::Status EmbeddingTable::Assign(absl::Span<const int64_t> ids, absl::Span<const float> rows) {
  LARDER_RETURN_IF_ERROR(CheckRowCount(rows.size(), ids.size()));
  const Occurrences occurrences(ids);
  const size_t width = schema().width;
  const std::shared_lock lock(changes_);
  return table_->Modify(occurrences.distinct(), Table::Start::kFromZeros, [&](std::byte* records) {
    for (size_t i = 0; i < occurrences.distinct().size(); ++i) {
      StoreRow(schema().type, rows.subspan(occurrences.PlacesOf(i).back() * width, width),
               records + i * schema().record_size());
    }
  });
}

absl::Status EmbeddingTable::ApplyGradients(absl::Span<const int64_t> ids,
                                            absl::Span<const float> gradients,
                                            const Optimizer& optimizer) {
  LARDER_RETURN_IF_ERROR(CheckRowCount(gradients.size(), ids.size()));
  LARDER_RETURN_IF_ERROR(Blame(optimizer.Validate()));
  if (const int64_t needed = optimizer.StateWidth(schema().width); needed != schema().state_width) {
    return Blame(absl::InvalidArgumentError(absl::StrCat(
        "the optimizer keeps ", needed, " floats a row, and the table ", schema().state_width)));
  }
  if (const auto bad = std::ranges::find_if(gradients, [](float x) { return !std::isfinite(x); });
      bad != gradients.end()) {
    return Blame(absl::InvalidArgumentError(absl::StrCat(
        "the gradient of id ", ids[(bad - gradients.begin()) / schema().width], " is not finite")));
  }
  const Occurrences occurrences(ids);
  const std::shared_lock lock(changes_);
  return table_->Modify(
      occurrences.distinct(), Table::Start::kFromCurrent, [&](std::byte* records) {
        Step(schema(), OptimizerStep(optimizer, ++steps_), occurrences, gradients, records);
      });
}

}  // namespace larder::ps
