#include "flow/program/executor/lookups/lookup_stage.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "flow/program/executor/memory_need.h"

namespace larder::program {
namespace {

// Checking fewer ids than this takes less time than waking another thread.
constexpr int64_t kIdsWorthSharing = 16384;

// Narrows a task to the bags [begin, end).
void KeepBags(int64_t begin, int64_t end, PoolTask& task) {
  if (task.bag_starts != nullptr) {
    if (end < task.bag_count) task.rows.count = task.bag_starts[end];
    task.bag_starts += begin;
  } else {
    const int64_t bag_size = task.rows.count / task.bag_count;
    task.rows.indices += begin * bag_size;
    task.rows.count = (end - begin) * bag_size;
    if (task.weights != nullptr) task.weights += begin * bag_size;
  }
  task.bag_count = end - begin;
}

}  // namespace

LookupStage::LookupStage(const Program& program, const Lookups& lookups, const Machine& machine)
    : lookups_(&lookups),
      machine_(&machine),
      pooler_(*machine.device->context, *machine.device->row_kernels, machine.trace),
      statuses_(lookups.lookups_size()),
      rows_(lookups.lookups_size()) {
  for (const TableLookup& lookup : lookups.lookups()) {
    const auto table = static_cast<int>(lookup.table());
    RowSource* source = sources_.emplace_back(machine.group[program.tables(table).device()].rows);
    const auto declared = static_cast<DType>(program.tables(table).type());
    checked_.emplace_back(lookup, program.tables(table), source->FormatOf(table).value_or(declared),
                          source->RulesOf(table));
    requests_.push_back({.table = table});
  }
}

absl::StatusOr<LookupStage> LookupStage::Create(const Program& program, const Lookups& lookups,
                                                const Machine& machine) {
  LookupStage stage(program, lookups, machine);
  std::vector<std::vector<int>> by_device(machine.group.size());
  for (int i = 0; i < lookups.lookups_size(); ++i)
    by_device[program.tables(stage.requests_[i].table).device()].push_back(i);
  for (size_t device = by_device.size(); device-- > 0;) {
    if (by_device[device].empty()) continue;
    LARDER_ASSIGN_OR_RETURN(
        stage.shards_.emplace_back(),
        LookupShard::Create(machine, machine.group[device], std::move(by_device[device])));
  }
  return stage;
}

bool LookupStage::IsHeavy(const Frame& frame) const {
  constexpr int64_t kLongBag = 8;
  constexpr int64_t kManyIds = 8192;
  const auto is_heavy = [&](const TableLookup& lookup) {
    const int64_t ids = frame.size(lookup.ids().shape(0));
    return ids >= kManyIds && ids / kLongBag >= frame.size(lookup.output().shape(0));
  };
  return 2 * std::ranges::count_if(lookups_->lookups(), is_heavy) > lookups_->lookups_size();
}

int64_t LookupStage::ScratchBytes(const Frame& frame) const {
  // The id's checked copy, its weight, its row's address, and its place among the distinct ids.
  constexpr double kBytesForEachId = 40;
  double bytes = 0;
  for (int i = 0; i < lookups_->lookups_size(); ++i) {
    const Table& table = frame.program().tables(requests_[i].table);
    const auto ids = static_cast<double>(frame.size(lookups_->lookups(i).ids().shape(0)));
    // Each distinct row that gets no place in a cache passes through scratch space.
    const double rows =
        checked_[i].rules().open ? ids : std::min(ids, static_cast<double>(table.rows()));
    bytes +=
        ids * kBytesForEachId + rows * static_cast<double>(table.width()) *
                                    static_cast<double>(SizeOf(static_cast<DType>(table.type())));
  }
  return static_cast<int64_t>(std::clamp<double>(bytes, 0, kAbsurdBytes));
}

absl::Status LookupStage::Check(const Frame& frame, int64_t first_row) {
  const Trace::Scope span(machine_->trace, "kernel", "Check ids");
  int64_t ids = 0;
  for (const TableLookup& lookup : lookups_->lookups()) {
    ids += std::clamp<int64_t>(frame.size(lookup.ids().shape(0)), 0, kIdsWorthSharing);
  }
  const int64_t count = std::ssize(checked_);
  machine_->pool->ParallelForRanges(count, ids < kIdsWorthSharing ? count : 1,
                                    [&](int64_t begin, int64_t end) {
                                      for (int64_t i = begin; i < end; ++i)
                                        statuses_[i] = checked_[i].Check(frame, first_row);
                                    });
  for (int64_t i = 0; i < count; ++i) {
    LARDER_RETURN_IF_ERROR(statuses_[i]);
    requests_[i] = checked_[i].request();
  }
  return absl::OkStatus();
}

void LookupStage::CountRefusal() const {
  const size_t first = std::ranges::find_if_not(statuses_, &absl::Status::ok) - statuses_.begin();
  if (first < statuses_.size() && absl::IsOutOfRange(statuses_[first]))
    sources_[first]->CountRefusal(requests_[first].table);
}

void LookupStage::Prefetch() {
  for (const auto& shard : shards_) shard->Prefetch(requests_);
}

absl::Status LookupStage::Launch(const Frame& frame, const std::vector<bool>& postponed,
                                 Stream& stream) {
  for (const auto& shard : shards_) {
    LARDER_RETURN_IF_ERROR(Hold(*shard, frame, stream));
    if (!shard->pools()) continue;
    tasks_.clear();
    LARDER_RETURN_IF_ERROR(AddTasks(*shard, frame, {}));
    LARDER_RETURN_IF_ERROR(shard->StartPooling(tasks_));
  }
  tasks_.clear();
  for (const auto& shard : shards_) {
    if (shard->pools()) continue;
    LARDER_RETURN_IF_ERROR(shard->Await());
    LARDER_RETURN_IF_ERROR(AddTasks(*shard, frame, postponed));
  }
  LARDER_RETURN_IF_ERROR(pooler_.Upload(absl::MakeSpan(tasks_), stream));
  LARDER_RETURN_IF_ERROR(pooler_.Pool(tasks_, stream));
  for (const auto& shard : shards_) {
    if (!shard->pools()) continue;
    const Trace::Scope span(machine_->trace, "copy", "Gather pooled rows");
    LARDER_RETURN_IF_ERROR(shard->Await());
    shard->Deliver(stream);
    if (machine_->trace != nullptr) LARDER_RETURN_IF_ERROR(stream.Synchronize());
  }
  return absl::OkStatus();
}

absl::Status LookupStage::Hold(LookupShard& shard, const Frame& frame, Stream& stream) {
  absl::Status status = shard.Hold(requests_, stream, absl::MakeSpan(rows_));
  if (const std::optional<MissingId> refused_id = status.ok() ? std::nullopt : shard.refused()) {
    for (const CheckedLookup& lookup : checked_)
      LARDER_RETURN_IF_ERROR(lookup.BlameUnknown(*refused_id, frame));
  }
  return status;
}

absl::Status LookupStage::AddTasks(const LookupShard& shard, const Frame& frame,
                                   const std::vector<bool>& postponed) {
  for (const int i : shard.lookups()) {
    if (!postponed.empty() && postponed[i]) continue;
    PoolTask& task = tasks_.emplace_back(checked_[i].task());
    task.rows = rows_[i];
    LARDER_RETURN_IF_ERROR(checked_[i].SetOutput(frame, task));
  }
  return absl::OkStatus();
}

absl::Status LookupStage::PoolTile(const Frame& frame, const RowRange& tile,
                                   const std::vector<bool>& postponed, std::vector<PoolTask>& tasks,
                                   Stream& stream) const {
  tasks.clear();
  for (size_t i = 0; i < checked_.size(); ++i) {
    if (!postponed[i]) continue;
    PoolTask& task = tasks.emplace_back(checked_[i].task());
    task.rows = rows_[i];
    const int64_t bags_per_row = task.bag_count / tile.total;
    if (bags_per_row > 0) KeepBags(tile.begin * bags_per_row, tile.end * bags_per_row, task);
    LARDER_RETURN_IF_ERROR(checked_[i].SetOutput(frame, task));
  }
  return pooler_.Pool(tasks, stream);
}

void LookupStage::Release() {
  for (const auto& shard : shards_) shard->Release();
}

}  // namespace larder::program
