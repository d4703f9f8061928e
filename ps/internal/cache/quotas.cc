#include "ps/internal/cache/quotas.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

namespace larder::ps {
namespace {

// A table keeps this part of an even share, so that its history can show a rising demand.
constexpr int64_t kFloorDivisor = 16;

}  // namespace

std::vector<int64_t> DivideBudget(absl::Span<const Demand> demands, int64_t budget) {
  std::vector<int64_t> quotas(demands.size());
  const auto lacking = [&](size_t table, int64_t slots) {
    return std::max<int64_t>(std::min(slots, demands[table].max_slots) - quotas[table], 0);
  };
  const auto grant = [&](size_t table, int64_t slots) {
    slots = std::min(lacking(table, quotas[table] + slots), budget / demands[table].slot_cost);
    quotas[table] += slots;
    budget -= slots * demands[table].slot_cost;
  };

  // By uses for each byte: the tables, and how many of their rows are worth that much or more.
  std::map<double, std::vector<std::pair<size_t, int64_t>>, std::greater<>> levels;
  const auto wanting = [](const Demand& demand) { return demand.max_slots > 0; };
  const int64_t even_share = budget / std::max<int64_t>(std::ranges::count_if(demands, wanting), 1);
  for (size_t table = 0; table < demands.size(); ++table) {
    const Demand& demand = demands[table];
    grant(table, even_share / (demand.histogram ? kFloorDivisor : 1) / demand.slot_cost);
    int64_t rows = 0;
    for (int uses = SlotIndex::kMaxUses; demand.histogram && uses > 0; --uses) {
      rows += (*demand.histogram)[uses];
      levels[uses / static_cast<double>(demand.slot_cost)].emplace_back(table, rows);
    }
  }
  for (const auto& [worth, claims] : levels) {
    int64_t cost = 1;
    for (const auto& [table, rows] : claims)
      cost += lacking(table, rows) * demands[table].slot_cost;
    const double share = static_cast<double>(budget) / static_cast<double>(cost);
    for (const auto& [table, rows] : claims)
      grant(table,
            static_cast<int64_t>(std::min(share, 1.0) * static_cast<double>(lacking(table, rows))));
  }

  // The rest is shared evenly. Small tables come first, and leave to the others what they cannot
  // use.
  std::vector<size_t> order(demands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t table) {
    return static_cast<double>(demands[table].max_slots - quotas[table]) *
           static_cast<double>(demands[table].slot_cost);
  });
  for (int64_t left = std::ssize(order); const size_t table : order)
    grant(table, budget / left-- / demands[table].slot_cost);
  return quotas;
}

int64_t UsesMissed(absl::Span<const Demand> demands, absl::Span<const int64_t> quotas) {
  int64_t missed = 0;
  for (size_t table = 0; table < demands.size(); ++table) {
    int64_t room = quotas[table];
    for (int uses = SlotIndex::kMaxUses; demands[table].histogram && uses > 0; --uses) {
      const int64_t rows = (*demands[table].histogram)[uses];
      missed += uses * std::max<int64_t>(rows - room, 0);
      room = std::max<int64_t>(room - rows, 0);
    }
  }
  return missed;
}

}  // namespace larder::ps
