#include "ps/internal/cache/tier_batch.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/concurrency/try_each.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// With less work than this, a task is not worth handing to another thread.
constexpr size_t kIdsPerTask = 1024;
constexpr size_t kMissesForPool = 32;
constexpr size_t kTasksPerThread = 4;

}  // namespace

absl::Status TierBatch::Resolve(absl::Span<const Request> requests, Intent intent,
                                ThreadPool* pool) {
  for (const Request& request : requests) request.table->Enable();
  tier_.Maintain();
  const size_t ids = Divide(requests, pool == nullptr ? 1 : pool->size());
  updating_ = intent == Intent::kUpdate;
  for (size_t i = 0; updating_ && i < table_count_; ++i) outcomes_[i].table->BeginUpdate();
  epoch_ = tier_.epochs().Enter();
  ForEach(ids < kIdsPerTask ? nullptr : pool, range_count_, [&](size_t i) {
    Range& range = ranges_[i];
    const size_t partitions = divisions_[range.outcome].partitions;
    range.misses.resize(std::max(range.misses.size(), partitions));
    for (std::vector<IdPosition>& list : range.misses) list.clear();
    range.unknown.clear();
    const auto& [table, ids, padding_id, addresses] = range.request;
    range.padding = table->Probe(ids, padding_id, addresses, intent == Intent::kRead,
                                 {range.misses.data(), partitions}, range.unknown);
  });
  for (const Range& range : absl::MakeSpan(ranges_).first(range_count_)) {
    Outcome& outcome = outcomes_[range.outcome];
    outcome.lookups -= range.padding;
    outcome.unknown.insert(outcome.unknown.end(), range.unknown.begin(), range.unknown.end());
  }
  return Fetch(intent, pool);
}

void TierBatch::Release() {
  for (size_t i = 0; updating_ && i < table_count_; ++i) outcomes_[i].table->EndUpdate();
  updating_ = false;
  epoch_.reset();
}

size_t TierBatch::Divide(absl::Span<const Request> requests, size_t threads) {
  size_t total = 0;
  for (const Request& request : requests) total += request.ids.size();
  const size_t task_size =
      threads == 1 ? total + 1 : std::max(kIdsPerTask, total / (threads * kTasksPerThread));
  outcomes_.resize(std::max(outcomes_.size(), requests.size()));
  divisions_.resize(outcomes_.size());
  table_count_ = range_count_ = 0;
  for (const Request& request : requests) {
    size_t index = 0;
    while (index < table_count_ && outcomes_[index].table != request.table) ++index;
    Outcome& outcome = outcomes_[index];
    if (index == table_count_) {
      ++table_count_;
      outcome.table = request.table;
      outcome.lookups = outcome.fetched = 0;
      outcome.unknown.clear();
      divisions_[index].ranges.clear();
    }
    outcome.lookups += std::ssize(request.ids);
    divisions_[index].partitions = std::bit_ceil(outcome.lookups / task_size);
    for (size_t first = 0; first < request.ids.size(); first += task_size) {
      if (range_count_ == ranges_.size()) ranges_.emplace_back();
      ranges_[range_count_].outcome = index;
      ranges_[range_count_].request = {request.table, request.ids.subspan(first, task_size),
                                       request.padding_id, request.addresses + first};
      divisions_[index].ranges.push_back(range_count_++);
    }
  }
  return total;
}

absl::Status TierBatch::Fetch(Intent intent, ThreadPool* pool) {
  partition_count_ = 0;
  size_t misses = 0;
  for (size_t outcome = 0; outcome < table_count_; ++outcome) {
    for (size_t number = 0; number < divisions_[outcome].partitions; ++number) {
      const size_t before = misses;
      for (const size_t range : divisions_[outcome].ranges)
        misses += ranges_[range].misses[number].size();
      if (misses == before) continue;
      if (partition_count_ == partitions_.size()) partitions_.emplace_back(tier_.memory());
      Partition& partition = partitions_[partition_count_++];
      partition.outcome = outcome;
      partition.number = number;
      partition.miss_count = misses - before;
    }
  }
  if (misses == 0) return absl::OkStatus();
  if (misses < kMissesForPool) pool = nullptr;
  ForEach(pool, partition_count_,
          [&](size_t i) { partitions_[i].status = Place(partitions_[i], intent); });
  absl::Status status;
  transfers_.clear();
  for (size_t i = 0; i < partition_count_; ++i) {
    Partition& partition = partitions_[i];
    status.Update(partition.status);
    transfers_.push_back(
        {&outcomes_[partition.outcome].table->below(), absl::MakeSpan(partition.incoming.rows)});
  }
  if (status.ok()) status = copier_.Load(transfers_, pool);
  ForEach(pool, partition_count_, [&](size_t i) { Finish(partitions_[i], status.ok()); });
  for (size_t i = 0; i < partition_count_; ++i) {
    const Partition& partition = partitions_[i];
    Outcome& outcome = outcomes_[partition.outcome];
    outcome.fetched += std::ssize(partition.incoming.rows);
    outcome.unknown.insert(outcome.unknown.end(), partition.unknown.begin(),
                           partition.unknown.end());
  }
  return status;
}

template <typename Visit>
void TierBatch::ForEachMiss(const Partition& partition, const Visit& visit) {
  for (const size_t range : divisions_[partition.outcome].ranges) {
    for (const IdPosition& miss : ranges_[range].misses[partition.number]) visit(miss);
  }
}

absl::Status TierBatch::Place(Partition& partition, Intent intent) {
  TierTable& table = *outcomes_[partition.outcome].table;
  // Until the rows have their places, each miss keeps the number of its row in place of an address.
  partition.distinct.Reset(partition.miss_count);
  ForEachMiss(partition,
              [&](const IdPosition& miss) { *miss.address = partition.distinct.Add(miss.id); });
  table.ReserveSlots(partition.distinct.ids(), intent == Intent::kRead, partition.incoming);
  std::vector<RowRef>& rows = partition.incoming.rows;
  const size_t unplaced = rows.size() - partition.incoming.reservations.size();
  LARDER_ASSIGN_OR_RETURN(std::byte * next,
                          partition.scratch.Reserve(unplaced * table.slot_size()));
  for (RowRef& row : rows) {
    if (row.data == nullptr) row.data = std::exchange(next, next + table.slot_size());
  }
  ForEachMiss(partition,
              [&](const IdPosition& miss) { *miss.address = AddressOf(rows[*miss.address].data); });
  return absl::OkStatus();
}

void TierBatch::Finish(Partition& partition, bool loaded) {
  const std::vector<RowRef>& rows = partition.incoming.rows;
  outcomes_[partition.outcome].table->Link(partition.incoming, loaded);
  partition.unknown.clear();
  if (!loaded || std::ranges::all_of(rows, &RowRef::found)) return;
  ForEachMiss(partition, [&](const IdPosition& miss) {
    if (!rows[partition.distinct.Add(miss.id)].found) partition.unknown.push_back(miss);
  });
}

void TierBatch::ForEachFetched(size_t outcome, absl::FunctionRef<void(const RowRef&)> visit) const {
  for (size_t i = 0; i < partition_count_; ++i) {
    if (partitions_[i].outcome == outcome)
      std::ranges::for_each(partitions_[i].incoming.rows, visit);
  }
}

absl::Status TierBatch::Read(TierTable& table, absl::Span<RowRef> rows, Intent intent,
                             ThreadPool* pool) {
  ids_.clear();
  for (const RowRef& row : rows) ids_.push_back(row.id);
  addresses_.resize(rows.size());
  absl::Status status =
      Resolve({{.table = &table, .ids = ids_, .addresses = addresses_.data()}}, intent, pool);
  if (status.ok()) status = copier_.CopyOut(addresses_, rows, table.below());
  Release();
  for (RowRef& row : rows) row.found = true;
  for (const IdPosition& unknown : outcomes_[0].unknown)
    rows[unknown.address - addresses_.data()].found = false;
  return status;
}

}  // namespace larder::ps
