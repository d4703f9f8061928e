#include "ps/sharded/routes.h"

#include <algorithm>
#include <utility>

#include "ps/trainable/shard.h"

namespace larder::ps {
namespace {

void CopyScaled(const float* __restrict from, float factor, size_t width, float* __restrict to) {
  for (size_t i = 0; i < width; ++i) to[i] = factor * from[i];
}

}  // namespace

Routes::Routes(std::vector<size_t> widths, ThreadPool& pool)
    : widths_(std::move(widths)), pool_(pool), tables_(widths_.size()) {}

void Routes::Compose(absl::Span<const IdRows> tables, float factor, Channel& channel) {
  const Shard sharding{.count = static_cast<uint32_t>(channel.size())};
  pool_.ParallelFor(std::ssize(tables), [&](int64_t t) {
    Table& table = tables_[t];
    table.stops.resize(tables[t].ids.size());
    table.slots.resize(tables[t].ids.size());
    table.counts.assign(channel.size(), 0);
    for (size_t i = 0; i < tables[t].ids.size(); ++i) {
      const Shard::Place place = sharding.PlaceOf(tables[t].ids[i]);
      table.stops[i] = {place.shard, table.counts[place.shard]++};
      table.slots[i] = place.slot;
    }
  });

  const bool has_rows =
      std::ranges::any_of(tables, [](const IdRows& each) { return !each.rows.empty(); });
  ids_.resize(channel.size());
  floats_.resize(channel.size());
  std::vector<size_t> sizes(channel.size());
  for (size_t rank = 0; rank < channel.size(); ++rank) {
    ids_[rank].assign(1, 0);
    floats_[rank].assign(1, 0);
    for (size_t t = 0; t < tables.size(); ++t) {
      ids_[rank].push_back(ids_[rank].back() + tables_[t].counts[rank]);
      floats_[rank].push_back(floats_[rank].back() + tables_[t].counts[rank] * widths_[t]);
    }
    sizes[rank] = (tables.size() + ids_[rank].back()) * sizeof(int64_t) +
                  (has_rows ? floats_[rank].back() * sizeof(float) : 0);
  }

  const std::vector<std::byte*> messages = channel.Compose(sizes);
  pool_.ParallelFor(std::ssize(tables), [&](int64_t t) {
    const Table& table = tables_[t];
    const size_t width = widths_[t];
    std::vector<int64_t*> slots(channel.size());
    std::vector<float*> rows(channel.size());
    for (size_t rank = 0; rank < channel.size(); ++rank) {
      auto* const counts = reinterpret_cast<int64_t*>(messages[rank]);
      counts[t] = table.counts[rank];
      int64_t* const all_slots = counts + tables.size();
      slots[rank] = all_slots + ids_[rank][t];
      if (has_rows)
        rows[rank] = reinterpret_cast<float*>(all_slots + ids_[rank].back()) + floats_[rank][t];
    }
    for (size_t i = 0; i < table.stops.size(); ++i) {
      const auto [rank, position] = table.stops[i];
      slots[rank][position] = table.slots[i];
      if (has_rows)
        CopyScaled(&tables[t].rows[i * width], factor, width, rows[rank] + position * width);
    }
  });
}

std::vector<IdRows> Routes::Parse(std::string_view message) const {
  const absl::Span<const int64_t> words = ValuesIn<int64_t>(message);
  std::vector<IdRows> tables(widths_.size());
  size_t at = tables.size();
  for (size_t t = 0; t < tables.size(); ++t) {
    tables[t].ids = words.subspan(at, words[t]);
    at += tables[t].ids.size();
  }
  absl::Span<const float> rows = ValuesIn<float>(message.substr(at * sizeof(int64_t)));
  for (size_t t = 0; t < tables.size(); ++t) {
    tables[t].rows = rows.subspan(0, tables[t].ids.size() * widths_[t]);
    rows.remove_prefix(tables[t].rows.size());
  }
  return tables;
}

}  // namespace larder::ps
