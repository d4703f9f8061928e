#include "ps/internal/tables/step_runner.h"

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

StepRunner::StepRunner(CacheState& cache)
    : cache_(cache),
      memory_(cache.device_tier.memory()),
      device_update_(memory_),
      batch_(memory_) {}

absl::Status StepRunner::Step(absl::Span<TableState* const> tables,
                              absl::Span<const TableGradients> gradients,
                              const Optimizer& optimizer) {
  table_steps_.resize(tables.size());
  for (TableStep* step : active_) step->gradients.clear();
  active_.clear();
  for (const TableGradients& each : gradients) {
    TableStep& step = table_steps_[each.table];
    step.gradients.push_back(&each);
    if (step.gradients.size() > 1) continue;
    step.table = tables[each.table];
    step.rule = optimizer.RuleForStep(step.table->steps() + 1);
    step.in_place =
        memory_.kernels->computes_on_rows() && step.table->schema().type == DType::kFloat32;
    active_.push_back(&step);
  }
  for (TableStep* step : active_) {
    if (const int64_t* const substitute = step->table->adapter().redirection();
        substitute != nullptr)
      LARDER_RETURN_IF_ERROR(Redirect(*step, *substitute));
  }
  LARDER_RETURN_IF_ERROR(
      TryEach(&cache_.pool, active_.size(), [&](size_t i) { return Prepare(*active_[i]); }));
  for (const TableStep* step : active_) {
    if (!step->in_place) LARDER_RETURN_IF_ERROR(step->table->ReadIntoPendingWrite(batch_));
  }
  LARDER_RETURN_IF_ERROR(UpdateInPlace());

  needs_undo_ = false;
  if (std::exchange(pinned_, false)) cache_.device_tier.UnpinAsDirty(&cache_.pool, batch_);
  cache_.pool.ParallelFor(std::ssize(active_), [&](int64_t i) { Commit(*active_[i]); });
  return absl::OkStatus();
}

absl::Status StepRunner::Redirect(TableStep& step, int64_t substitute_id) {
  std::vector<int64_t>& ids = step.redirected_ids;
  ids.clear();
  for (const TableGradients* each : step.gradients)
    ids.insert(ids.end(), each->ids.begin(), each->ids.end());
  step.addresses.resize(ids.size());
  TierTable& table = step.table->tier_table();
  LARDER_RETURN_IF_ERROR(
      cache_.device_tier.Pin({{.table = &table, .ids = ids, .addresses = step.addresses.data()}},
                             Intent::kUpdate, &cache_.pool, batch_));
  cache_.device_tier.Unpin(nullptr, batch_);
  const absl::Span<const int64_t> unknown = batch_.SortedUnknownIds(table);

  step.redirected.resize(step.gradients.size());
  absl::Span<int64_t> rest(ids);
  for (size_t i = 0; i < step.gradients.size(); ++i) {
    TableGradients& copy = step.redirected[i] = *step.gradients[i];
    const absl::Span<int64_t> own = rest.first(copy.ids.size());
    rest.remove_prefix(own.size());
    for (int64_t& id : own) {
      if (id != copy.padding_id && std::ranges::binary_search(unknown, id)) id = substitute_id;
    }
    copy.ids = own;
    step.gradients[i] = &copy;
  }
  return absl::OkStatus();
}

absl::Status StepRunner::Prepare(TableStep& step) {
  TableState& table = *step.table;
  LARDER_RETURN_IF_ERROR(
      table.adapter().WithTableName(step.sums.Compute(step.gradients, table.schema().width)));
  const absl::Span<const int64_t> ids = step.sums.ids();
  LARDER_RETURN_IF_ERROR(table.CheckCanChange(ids));
  table.BeginPendingWrite(step.in_place ? absl::Span<const int64_t>() : ids);
  step.addresses.resize(ids.size());
  const WritableRows* const rows = table.writable_rows();
  if (rows == nullptr || !step.in_place) return absl::OkStatus();
  rows->Locate(ids, step.addresses);
  return rows->CheckPresent(ids);
}

absl::Status StepRunner::UpdateInPlace() {
  cached_.clear();
  requests_.clear();
  tasks_.clear();
  for (TableStep* step : active_) {
    if (!step->in_place || step->addresses.empty()) continue;
    tasks_.push_back(
        {.rows = {.indices = step->addresses.data(), .count = std::ssize(step->addresses)},
         .width = step->table->schema().width,
         .gradients = step->sums.sums(),
         .rule = step->rule});
    if (step->table->resident()) continue;
    cached_.push_back(step);
    requests_.push_back({.table = &step->table->tier_table(),
                         .ids = step->sums.ids(),
                         .addresses = step->addresses.data()});
  }
  if (tasks_.empty()) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(Stream* const stream, batch_.copier.stream());
  if (!requests_.empty()) {
    LARDER_RETURN_IF_ERROR(
        cache_.device_tier.Pin(requests_, Intent::kUpdate, &cache_.pool, batch_));
    pinned_ = true;
    for (size_t i = 0; i < cached_.size(); ++i) {
      LARDER_RETURN_IF_ERROR(
          cached_[i]->table->adapter().CheckUnknownIds(batch_.parts()[i].unknown_ids));
    }
  }
  if (memory_.is_host()) {
    memory_.kernels->Update(*stream, tasks_);  // Neither this nor what follows fails on the host.
  } else {
    LARDER_RETURN_IF_ERROR(device_update_.Prepare(*stream, tasks_));
    needs_undo_ = true;
    LARDER_RETURN_IF_ERROR(device_update_.Run(*stream));
  }
  return CopyScratchToPendingWrites();
}

absl::Status StepRunner::CopyScratchToPendingWrites() {
  for (size_t i = 0; i < cached_.size(); ++i) {
    batch_.ids.clear();
    batch_.addresses.clear();
    for (const BatchPart::MissedRow& missed : batch_.parts()[i].missed_rows) {
      if (!missed.in_scratch) continue;
      batch_.ids.push_back(missed.id);
      batch_.addresses.push_back(AddressOf(missed.address));
    }
    TableState& table = *cached_[i]->table;
    table.BeginPendingWrite(batch_.ids);
    LARDER_RETURN_IF_ERROR(batch_.copier.CopyOut(batch_.addresses, table.pending_write(),
                                                 table.schema().record_size()));
  }
  return absl::OkStatus();
}

void StepRunner::Commit(TableStep& step) {
  TableState& table = *step.table;
  if (!step.in_place) {
    UpdateOnHost(table.schema(), step.rule, step.sums.sums(), table.pending_write());
  } else if (table.resident()) {
    table.writable_rows()->MarkWritten(step.sums.ids());
  }
  table.CommitPendingWrite();
  table.set_steps(table.steps() + 1);
}

absl::Status StepRunner::Settle() {
  if (needs_undo_) {
    LARDER_ASSIGN_OR_RETURN(Stream* const stream, batch_.copier.stream());
    LARDER_RETURN_IF_ERROR(device_update_.Undo(*stream));
  }
  Abandon();
  return absl::OkStatus();
}

void StepRunner::Abandon() {
  needs_undo_ = false;
  if (std::exchange(pinned_, false)) cache_.device_tier.Unpin(nullptr, batch_);
}

}  // namespace larder::ps
