#include "ps/internal/tables/stepper.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "device/update_row.h"
#include "ps/internal/row_values.h"
#include "ps/internal/try_each.h"

namespace larder::ps {
namespace {

void UpdateOnHost(const TableSchema& schema, const UpdateRule& rule, const float* gradients,
                  absl::Span<const RowRef> records) {
  std::vector<float> values(schema.width + schema.state_width);
  const absl::Span<float> row = absl::MakeSpan(values).first(schema.width);
  const absl::Span<float> state = absl::MakeSpan(values).last(schema.state_width);
  for (const RowRef& record : records) {
    LoadRow(schema.type, record.data, row);
    LoadRow(DType::kFloat32, record.data + schema.row_size(), state);
    UpdateRow(rule, schema.width, gradients, values.data());
    StoreRow(schema.type, row, record.data);
    StoreRow(DType::kFloat32, state, record.data + schema.row_size());
    gradients += schema.width;
  }
}

}  // namespace

Stepper::Stepper(CacheState& cache)
    : cache_(cache),
      memory_(cache.device_tier.memory()),
      device_update_(memory_),
      batch_(memory_) {}

absl::Status Stepper::Step(absl::Span<TableState* const> tables,
                           absl::Span<const TableGradients> gradients, const Optimizer& optimizer) {
  shares_.resize(tables.size());
  for (Share* share : active_) share->gradients.clear();
  active_.clear();
  for (const TableGradients& each : gradients) {
    Share& share = shares_[each.table];
    share.gradients.push_back(&each);
    if (share.gradients.size() > 1) continue;
    share.table = tables[each.table];
    share.rule = optimizer.RuleForStep(share.table->steps() + 1);
    share.in_place =
        memory_.kernels->computes_on_rows() && share.table->schema().type == DType::kFloat32;
    active_.push_back(&share);
  }
  for (Share* share : active_) {
    if (const int64_t* const named = share->table->source().redirection(); named != nullptr)
      LARDER_RETURN_IF_ERROR(Redirect(*share, *named));
  }
  LARDER_RETURN_IF_ERROR(
      TryEach(&cache_.pool, active_.size(), [&](size_t i) { return Prepare(*active_[i]); }));
  for (const Share* share : active_) {
    if (!share->in_place) LARDER_RETURN_IF_ERROR(share->table->ReadDraft(batch_));
  }
  LARDER_RETURN_IF_ERROR(UpdateInPlace());

  needs_undo_ = false;
  if (std::exchange(pinned_, false)) cache_.device_tier.UnpinAsDirty(&cache_.pool, batch_);
  cache_.pool.ParallelFor(std::ssize(active_), [&](int64_t i) { Commit(*active_[i]); });
  return absl::OkStatus();
}

absl::Status Stepper::Redirect(Share& share, int64_t named_id) {
  std::vector<int64_t>& ids = share.redirected_ids;
  ids.clear();
  for (const TableGradients* each : share.gradients)
    ids.insert(ids.end(), each->ids.begin(), each->ids.end());
  share.addresses.resize(ids.size());
  TierTable& table = share.table->tier_table();
  LARDER_RETURN_IF_ERROR(
      cache_.device_tier.Pin({{.table = &table, .ids = ids, .addresses = share.addresses.data()}},
                             Intent::kUpdate, &cache_.pool, batch_));
  cache_.device_tier.Unpin(nullptr, batch_);
  const absl::Span<const int64_t> unknown = batch_.SortedUnknownIds(table);

  share.redirected.resize(share.gradients.size());
  absl::Span<int64_t> rest(ids);
  for (size_t i = 0; i < share.gradients.size(); ++i) {
    TableGradients& copy = share.redirected[i] = *share.gradients[i];
    const absl::Span<int64_t> own = rest.first(copy.ids.size());
    rest.remove_prefix(own.size());
    for (int64_t& id : own) {
      if (id != copy.padding_id && std::ranges::binary_search(unknown, id)) id = named_id;
    }
    copy.ids = own;
    share.gradients[i] = &copy;
  }
  return absl::OkStatus();
}

absl::Status Stepper::Prepare(Share& share) {
  TableState& table = *share.table;
  LARDER_RETURN_IF_ERROR(
      table.source().Blame(share.sums.Compute(share.gradients, table.schema().width)));
  const absl::Span<const int64_t> ids = share.sums.ids();
  LARDER_RETURN_IF_ERROR(table.CheckCanChange(ids));
  table.BeginDraft(share.in_place ? absl::Span<const int64_t>() : ids);
  share.addresses.resize(ids.size());
  const WritableRows* const rows = table.writable_rows();
  if (rows == nullptr || !share.in_place) return absl::OkStatus();
  rows->Locate(ids, share.addresses);
  return rows->CheckPresent(ids);
}

absl::Status Stepper::UpdateInPlace() {
  cached_.clear();
  requests_.clear();
  tasks_.clear();
  for (Share* share : active_) {
    if (!share->in_place || share->addresses.empty()) continue;
    tasks_.push_back(
        {.rows = {.indices = share->addresses.data(), .count = std::ssize(share->addresses)},
         .width = share->table->schema().width,
         .gradients = share->sums.sums(),
         .rule = share->rule});
    if (share->table->resident()) continue;
    cached_.push_back(share);
    requests_.push_back({.table = &share->table->tier_table(),
                         .ids = share->sums.ids(),
                         .addresses = share->addresses.data()});
  }
  if (tasks_.empty()) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(Stream* const stream, batch_.mover.stream());
  if (!requests_.empty()) {
    LARDER_RETURN_IF_ERROR(
        cache_.device_tier.Pin(requests_, Intent::kUpdate, &cache_.pool, batch_));
    pinned_ = true;
    for (size_t i = 0; i < cached_.size(); ++i) {
      LARDER_RETURN_IF_ERROR(
          cached_[i]->table->source().CheckUnknownIds(batch_.parts()[i].unknown_ids));
    }
  }
  if (memory_.is_host()) {
    memory_.kernels->Update(*stream, tasks_);  // Neither this nor what follows fails on the host.
  } else {
    LARDER_RETURN_IF_ERROR(device_update_.Prepare(*stream, tasks_));
    needs_undo_ = true;
    LARDER_RETURN_IF_ERROR(device_update_.Run(*stream));
  }
  return DraftRowsInScratch();
}

absl::Status Stepper::DraftRowsInScratch() {
  for (size_t i = 0; i < cached_.size(); ++i) {
    batch_.ids.clear();
    batch_.addresses.clear();
    for (const Part::Want& want : batch_.parts()[i].wants) {
      if (!want.in_scratch) continue;
      batch_.ids.push_back(want.id);
      batch_.addresses.push_back(AddressOf(want.address));
    }
    TableState& table = *cached_[i]->table;
    table.BeginDraft(batch_.ids);
    LARDER_RETURN_IF_ERROR(
        batch_.mover.CopyOut(batch_.addresses, table.draft(), table.schema().record_size()));
  }
  return absl::OkStatus();
}

void Stepper::Commit(Share& share) {
  TableState& table = *share.table;
  if (!share.in_place) {
    UpdateOnHost(table.schema(), share.rule, share.sums.sums(), table.draft());
  } else if (table.resident()) {
    table.writable_rows()->MarkWritten(share.sums.ids());
  }
  table.CommitDraft();
  table.set_steps(table.steps() + 1);
}

absl::Status Stepper::Settle() {
  if (needs_undo_) {
    LARDER_ASSIGN_OR_RETURN(Stream* const stream, batch_.mover.stream());
    LARDER_RETURN_IF_ERROR(device_update_.Undo(*stream));
  }
  Abandon();
  return absl::OkStatus();
}

void Stepper::Abandon() {
  needs_undo_ = false;
  if (std::exchange(pinned_, false)) cache_.device_tier.Unpin(nullptr, batch_);
}

}  // namespace larder::ps
