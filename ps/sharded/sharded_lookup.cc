#include "ps/sharded/sharded_lookup.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {

ShardedLookup::ShardedLookup(const std::vector<TableSchema>& wholes, Device cpu,
                             TrainableTables& shards, Channel& channel, Routes& routes,
                             ThreadPool& pool)
    : wholes_(wholes),
      cpu_(std::move(cpu)),
      shards_(shards),
      channel_(channel),
      routes_(routes),
      pool_(pool),
      distinct_(wholes.size()) {}

absl::Status ShardedLookup::Run(std::string_view call, absl::Span<const TableLookup> lookups,
                                absl::Span<const absl::Span<float>> results) {
  const absl::Status checked = Check(lookups, results);
  if (checked.ok()) ComposeRequests(lookups);
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages requests, channel_.Send(call, checked));
  const absl::Status found = ComposeRows(requests);
  std::vector<size_t> expected(channel_.size());
  for (size_t rank = 0; rank < channel_.size(); ++rank)
    expected[rank] = routes_.floats_before(wholes_.size(), rank) * sizeof(float);
  LARDER_ASSIGN_OR_RETURN(const Channel::Messages rows, channel_.Reply(call, found, expected));
  return Pool(lookups, rows, results);
}

absl::Status ShardedLookup::Check(absl::Span<const TableLookup> lookups,
                                  absl::Span<const absl::Span<float>> results) const {
  constexpr size_t kMaxIds = size_t{1} << 30;
  if (lookups.size() != results.size())
    return absl::InvalidArgumentError("there must be a result for each lookup");
  std::vector<size_t> counts(wholes_.size());
  for (size_t i = 0; i < lookups.size(); ++i) {
    const TableLookup& lookup = lookups[i];
    const TableSchema& table = wholes_[lookup.table];
    LARDER_RETURN_IF_ERROR(CheckIdsInRange(table, lookup.bags.ids));
    absl::Status status = lookup.pools ? lookup.bags.Validate() : absl::OkStatus();
    if (results[i].size() != lookup.result_rows() * table.width)
      status.Update(absl::InvalidArgumentError("a result does not have its lookup's shape"));
    counts[lookup.table] += lookup.bags.ids.size();
    if (counts[lookup.table] > kMaxIds)
      status.Update(absl::InvalidArgumentError("a batch takes at most 2^30 ids a table"));
    if (!status.ok()) return Annotate(status, absl::StrCat("table '", table.name, "'"));
  }
  return absl::OkStatus();
}

void ShardedLookup::ComposeRequests(absl::Span<const TableLookup> lookups) {
  if (indices_.size() < lookups.size()) indices_.resize(lookups.size());
  std::vector<IdRows> tables(wholes_.size());
  pool_.ParallelFor(std::ssize(tables), [&](size_t table) {
    size_t count = 0;
    for (const TableLookup& lookup : lookups)
      count += lookup.table == table ? lookup.bags.ids.size() : 0;
    DistinctIds& distinct = distinct_[table];
    distinct.Reset(count);
    for (size_t i = 0; i < lookups.size(); ++i) {
      if (lookups[i].table != table) continue;
      const Bags& bags = lookups[i].bags;
      const std::optional<int64_t> left_out = lookups[i].pools ? bags.padding_id : std::nullopt;
      indices_[i].resize(bags.ids.size());
      for (size_t j = 0; j < bags.ids.size(); ++j)
        indices_[i][j] = bags.ids[j] == left_out ? kNoRow : int64_t{distinct.Add(bags.ids[j])};
    }
    tables[table].ids = distinct.ids();
  });
  routes_.Compose(tables, /*factor=*/1, channel_);
}

absl::Status ShardedLookup::ComposeRows(Channel::Messages requests) {
  std::vector<std::vector<IdRows>> wanted;
  std::vector<size_t> sizes(requests.size());
  for (size_t rank = 0; rank < requests.size(); ++rank) {
    const std::vector<IdRows>& tables = wanted.emplace_back(routes_.Parse(requests[rank]));
    for (size_t table = 0; table < tables.size(); ++table)
      sizes[rank] += tables[table].ids.size() * wholes_[table].row_size();
  }
  std::vector<std::byte*> next = channel_.Compose(sizes);
  std::vector<TableLookup> lookups;
  std::vector<absl::Span<float>> results;
  // The ranks ask for many of the same rows, which are then still in the processor's cache.
  for (size_t table = 0; table < wholes_.size(); ++table) {
    for (size_t rank = 0; rank < requests.size(); ++rank) {
      const absl::Span<const int64_t> slots = wanted[rank][table].ids;
      if (slots.empty()) continue;
      lookups.push_back({.table = table, .bags = {slots}});
      results.emplace_back(reinterpret_cast<float*>(next[rank]),
                           slots.size() * wholes_[table].width);
      next[rank] += slots.size() * wholes_[table].row_size();
    }
  }
  return shards_.LookUp(lookups, results);
}

absl::Status ShardedLookup::Pool(absl::Span<const TableLookup> lookups, Channel::Messages rows,
                                 absl::Span<const absl::Span<float>> results) {
  std::vector<PoolTask> tasks(lookups.size());
  pool_.ParallelFor(std::ssize(lookups), [&](size_t i) {
    const TableLookup& lookup = lookups[i];
    const TableSchema& table = wholes_[lookup.table];
    std::vector<int64_t> firsts(rows.size());
    for (size_t rank = 0; rank < rows.size(); ++rank) {
      firsts[rank] = reinterpret_cast<intptr_t>(
          rows[rank].data() + routes_.floats_before(lookup.table, rank) * sizeof(float));
    }
    const absl::Span<const Routes::Stop> stops = routes_.stops(lookup.table);
    const auto row_size = static_cast<int64_t>(table.row_size());
    for (int64_t& index : indices_[i]) {
      if (index != kNoRow) index = firsts[stops[index].rank] + stops[index].position * row_size;
    }
    const Bags bags = lookup.pools ? lookup.bags : Bags();
    tasks[i] = {.rows = {.indices = indices_[i].data(), .count = std::ssize(indices_[i])},
                .row_type = table.type,
                .width = table.width,
                .bag_starts = bags.starts.empty() ? nullptr : bags.starts.data(),
                .bag_count = static_cast<int64_t>(lookup.result_rows()),
                .pooling = bags.pooling,
                .weights = bags.weights.empty() ? nullptr : bags.weights.data(),
                .output = results[i].data(),
                .output_stride = table.width};
  });
  std::erase_if(tasks, [](const PoolTask& task) { return task.bag_count == 0; });
  Stream& stream = cpu_.context->default_stream();
  cpu_.row_kernels->Pool(stream, tasks);
  return stream.Synchronize();
}

}  // namespace larder::ps
