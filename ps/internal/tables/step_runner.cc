#include "ps/internal/tables/step_runner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/concurrency/try_each.h"
#include "base/status.h"
#include "device/row_format.h"
#include "device/update_row.h"

namespace larder::ps {
namespace {

void UpdateOnHost(const TableSchema& schema, const UpdateRule& rule, const float* gradients,
                  absl::Span<const RowRef> records) {
  std::vector<float> values(schema.width + schema.state_width);
  const absl::Span<float> row = absl::MakeSpan(values).first(schema.width);
  const absl::Span<float> state = absl::MakeSpan(values).last(schema.state_width);
  for (const RowRef& record : records) {
    DecodeRow(schema.type, record.data, row);
    DecodeRow(DType::kFloat32, record.data + schema.row_size(), state);
    UpdateRow(rule, schema.width, gradients, values.data());
    EncodeRow(schema.type, row, record.data);
    EncodeRow(DType::kFloat32, state, record.data + schema.row_size());
    gradients += schema.width;
  }
}

}  // namespace

StepRunner::StepRunner(CacheState& cache)
    : cache_(cache),
      memory_(cache.device_tier.memory()),
      updater_(*memory_.context, *memory_.kernels),
      batch_(cache.device_tier) {}

absl::Status StepRunner::Step(absl::Span<TableState* const> tables,
                              absl::Span<const TableGradients> gradients,
                              const Optimizer& optimizer, const GradientScale& scale) {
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
  if (scale) Scale(scale);
  for (const TableStep* step : active_) {
    if (!step->in_place) LARDER_RETURN_IF_ERROR(step->table->ReadIntoPendingWrite(batch_));
  }
  LARDER_RETURN_IF_ERROR(UpdateInPlace());

  needs_undo_ = false;
  cache_.pool.ParallelFor(std::ssize(active_), [&](int64_t i) { Commit(*active_[i]); });
  batch_.Release();
  return absl::OkStatus();
}

absl::Status StepRunner::Redirect(TableStep& step, int64_t substitute_id) {
  std::vector<int64_t>& ids = step.redirected_ids;
  ids.clear();
  for (const TableGradients* each : step.gradients)
    ids.insert(ids.end(), each->ids.begin(), each->ids.end());
  step.addresses.resize(ids.size());
  step.redirected.resize(step.gradients.size());
  requests_.clear();
  for (size_t i = 0, first = 0; i < step.gradients.size(); ++i) {
    TableGradients& copy = step.redirected[i] = *step.gradients[i];
    copy.ids = {ids.data() + first, copy.ids.size()};
    copy.is_summed = false;
    step.gradients[i] = &copy;
    requests_.push_back(
        {&step.table->tier_table(), copy.ids, copy.padding_id, step.addresses.data() + first});
    first += copy.ids.size();
  }
  const absl::Status status = batch_.Resolve(requests_, TierBatch::Intent::kUpdate, &cache_.pool);
  batch_.Release();
  for (const IdPosition& unknown : batch_.outcomes().front().unknown)
    ids[unknown.address - step.addresses.data()] = substitute_id;
  return status;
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

void StepRunner::Scale(const GradientScale& scale) {
  double norm = 0;
  for (TableStep* step : active_) norm = std::hypot(norm, step->sums.Norm());
  const float factor = scale(norm);
  if (factor == 1) return;
  cache_.pool.ParallelFor(std::ssize(active_), [&](int64_t i) { active_[i]->sums.Scale(factor); });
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
  LARDER_ASSIGN_OR_RETURN(Stream* const stream, batch_.copier().stream());
  if (!requests_.empty()) {
    LARDER_RETURN_IF_ERROR(batch_.Resolve(requests_, TierBatch::Intent::kUpdate, &cache_.pool));
    for (size_t i = 0; i < cached_.size(); ++i)
      LARDER_RETURN_IF_ERROR(cached_[i]->table->CheckUnknownIds(batch_.outcomes()[i].unknown));
  }
  if (memory_.is_host()) {
    memory_.kernels->Update(*stream, tasks_);  // Neither this nor what follows fails on the host.
  } else {
    LARDER_RETURN_IF_ERROR(updater_.Prepare(*stream, tasks_));
    needs_undo_ = true;
    LARDER_RETURN_IF_ERROR(updater_.Run(*stream));
  }
  // For host memory the copier keeps no state, so the threads can share it.
  return TryEach(memory_.is_host() ? &cache_.pool : nullptr, cached_.size(),
                 [&](size_t i) { return CopyScratchToPendingWrite(i); });
}

absl::Status StepRunner::CopyScratchToPendingWrite(size_t outcome) {
  std::vector<int64_t> ids;
  std::vector<int64_t> addresses;
  batch_.ForEachFetched(outcome, [&](const RowRef& row) {
    ids.push_back(row.id);
    addresses.push_back(AddressOf(row.data));
  });
  TableState& table = *cached_[outcome]->table;
  table.BeginPendingWrite(ids);
  return batch_.copier().CopyOut(addresses, table.pending_write(), table.adapter());
}

void StepRunner::Commit(TableStep& step) {
  TableState& table = *step.table;
  if (!step.in_place) {
    UpdateOnHost(table.schema(), step.rule, step.sums.sums(), table.pending_write());
  } else if (table.resident()) {
    table.writable_rows()->MarkWritten(step.sums.ids());
  } else {
    table.tier_table().MarkDirty(step.sums.ids());
  }
  table.CommitPendingWrite();
  table.set_steps(table.steps() + 1);
}

absl::Status StepRunner::Settle() {
  if (needs_undo_) {
    LARDER_ASSIGN_OR_RETURN(Stream* const stream, batch_.copier().stream());
    LARDER_RETURN_IF_ERROR(updater_.Undo(*stream));
  }
  Abandon();
  return absl::OkStatus();
}

void StepRunner::Abandon() {
  needs_undo_ = false;
  batch_.Release();
}

}  // namespace larder::ps
