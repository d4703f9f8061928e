#include "flow/model/train/tables/vocabulary.h"

#include <algorithm>
#include <limits>

#include "base/status.h"
#include "ps/random_row.h"

namespace larder::train {
namespace {

using Unknown = TableConfig::UnknownIds;

// The threshold of a table that admits no id.
constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

// Whether a new row starts as what its id has just read, so that the step itself can add the row.
// Otherwise the step's gradient is that of another row.
bool StepAddsRows(const TableConfig& config) {
  return config.unknown_ids == Unknown::kRandom ||
         (config.unknown_ids == Unknown::kZeros && !config.random_new_rows);
}

int64_t ThresholdOf(const TableConfig& config) {
  if (config.admit_after > 0) return config.admit_after;
  const bool never_grows = config.unknown_ids == Unknown::kRow && !config.random_new_rows;
  return never_grows ? kNever : 1;
}

}  // namespace

std::vector<ps::TableSchema> Vocabulary::TablesFor(const BaseTable& base) {
  const TableConfig& config = base.bound.config;
  const bool steps_suffice = StepAddsRows(config)
                                 ? config.admit_after <= 1
                                 : config.admit_after == 0 && !config.random_new_rows;
  if (steps_suffice && config.expire_after_steps == 0) return {};
  return {{.name = base.name + " (usage)",
           .width = sizeof(Usage) / sizeof(int64_t),
           .type = DType::kInt64,
           .keyed = true},
          StepLog::SchemaNamed(base.name + " (steps)")};
}

Vocabulary::Vocabulary(const BaseTable& base, Overlay& overlay, ps::Embeddings& trained,
                       size_t table, size_t own_tables)
    : config_(base.bound.config),
      overlay_(overlay),
      trained_(trained),
      table_(table),
      usage_table_(own_tables),
      log_(overlay, own_tables + 1),
      threshold_(ThresholdOf(config_)),
      horizon_(expires() ? config_.expire_after_steps : kStepsToKeepCounts) {
  if (base.padding_row.has_value()) permanent_ids_.push_back(*base.padding_row);
  if (config_.unknown_ids == Unknown::kRow) permanent_ids_.push_back(config_.substitute_id);
}

void Vocabulary::Resume() {
  overlay_.LimitBase(table_, base_has_expired() ? std::optional(permanent_ids_) : std::nullopt);
}

bool Vocabulary::IsPermanent(int64_t id) const {
  return std::ranges::find(permanent_ids_, id) != permanent_ids_.end();
}

absl::StatusOr<std::vector<Vocabulary::Usage>> Vocabulary::ReadUsage(
    absl::Span<const int64_t> ids) const {
  std::vector<Usage> usage(ids.size());
  std::vector<ps::RowRef> records(ids.size());
  for (size_t i = 0; i < ids.size(); ++i)
    records[i] = {ids[i], reinterpret_cast<std::byte*>(&usage[i])};
  LARDER_RETURN_IF_ERROR(overlay_.changes(usage_table_)->Read(absl::MakeSpan(records)));
  return usage;
}

absl::Status Vocabulary::CountBaseRows(absl::Span<const int64_t> ids,
                                       absl::Span<Usage> usage) const {
  std::vector<int64_t> unrecorded;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (usage[i].count == 0) unrecorded.push_back(ids[i]);
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<bool> found,
                          FindIds(overlay_.base(table_), unrecorded));
  for (size_t next = 0; Usage& each : usage) {
    if (each.count == 0 && found[next++]) each.count = threshold_;
  }
  return absl::OkStatus();
}

absl::Status Vocabulary::Plan(absl::Span<UpdatedRows> lookups) {
  size_t total = 0;
  for (const UpdatedRows& lookup : lookups) total += lookup.ids.size();
  seen_.Reset(total);
  std::vector<int64_t> counts(total);
  for (const UpdatedRows& lookup : lookups) {
    for (const int64_t id : lookup.ids) {
      if (!IsPermanent(id)) ++counts[seen_.Add(id)];
    }
  }
  const absl::Span<const int64_t> ids = seen_.ids();
  LARDER_ASSIGN_OR_RETURN(usage_, ReadUsage(ids));
  LARDER_RETURN_IF_ERROR(CountBaseRows(ids, absl::MakeSpan(usage_)));

  changed_.clear();
  logged_ids_.clear();
  started_ids_.clear();
  std::vector<bool> learns(ids.size(), true);
  const int64_t step = rows().steps() + 1;
  for (size_t i = 0; i < ids.size(); ++i) {
    Usage& usage = usage_[i];
    const bool had_row = HasRow(usage);
    if (had_row && usage.last_step > 0 && !expires()) continue;
    if (!had_row && threshold_ == kNever) continue;
    usage = {usage.count + std::min(counts[i], threshold_ - usage.count), step};
    changed_.push_back({ids[i], reinterpret_cast<std::byte*>(&usage)});
    if (expires() || !HasRow(usage)) logged_ids_.push_back(ids[i]);
    if (had_row) continue;
    learns[i] = HasRow(usage) && StepAddsRows(config_);
    if (HasRow(usage) && !learns[i]) started_ids_.push_back(ids[i]);
  }
  // The step itself passes the gradient of an id without a row on to the substitute row.
  if (config_.unknown_ids == Unknown::kRow) return absl::OkStatus();
  for (UpdatedRows& lookup : lookups)
    lookup.RemoveIf([&](int64_t id) { return !IsPermanent(id) && !learns[seen_.Add(id)]; });
  return absl::OkStatus();
}

absl::Status Vocabulary::Commit() {
  const int64_t step = rows().steps();
  LARDER_RETURN_IF_ERROR(overlay_.changes(usage_table_)->Write(changed_));
  LARDER_RETURN_IF_ERROR(log_.Write(step, logged_ids_));
  LARDER_RETURN_IF_ERROR(StartRows());
  if (step > horizon_) return Expire(step - horizon_);
  if (!base_has_expired()) return absl::OkStatus();
  Resume();
  return trained_.Reload(table_);
}

absl::Status Vocabulary::StartRows() {
  if (started_ids_.empty()) return absl::OkStatus();
  const ps::TableSchema& schema = rows().schema();
  std::vector<float> substitute(schema.width);
  if (!config_.random_new_rows)
    LARDER_RETURN_IF_ERROR(rows().Lookup({config_.substitute_id}, absl::MakeSpan(substitute)));
  std::vector<float> values(started_ids_.size() * schema.width);
  for (float* row = values.data(); const int64_t id : started_ids_) {
    if (config_.random_new_rows) {
      ps::FillRandomRow(config_.random_seed, config_.random_scale, schema,
                        {id, reinterpret_cast<std::byte*>(row)});
    } else {
      std::ranges::copy(substitute, row);
    }
    row += schema.width;
  }
  return rows().Assign(started_ids_, values);
}

absl::Status Vocabulary::Expire(int64_t step) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<int64_t> ids, log_.Read(step));
  LARDER_ASSIGN_OR_RETURN(const std::vector<Usage> usage, ReadUsage(ids));
  std::vector<int64_t> stale;
  std::vector<int64_t> stale_with_row;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (usage[i].last_step != step) continue;
    stale.push_back(ids[i]);
    if (HasRow(usage[i])) stale_with_row.push_back(ids[i]);
  }
  // In this order, a repeated call still finds whatever is left to do.
  if (!stale_with_row.empty()) LARDER_RETURN_IF_ERROR(trained_.Erase(table_, stale_with_row));
  LARDER_RETURN_IF_ERROR(overlay_.Erase(usage_table_, stale));
  return log_.Erase(step, ids.size());
}

}  // namespace larder::train
