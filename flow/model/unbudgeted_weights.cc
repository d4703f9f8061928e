#include "flow/model/unbudgeted_weights.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/model/tables/gathered_weights.h"
#include "flow/program/program_signature.h"

namespace larder {
namespace {

void WarnOfTablesBeyondBudget(const Engine& engine, const program::Program& program, int device) {
  const ps::MemoryUse use = engine.rows(device).memory_use();
  int64_t room = use.device_budget - use.device_used;
  for (const program::Table& table : program.tables()) {
    const std::string& reader = program::WholeReaderOf(table);
    if (reader.empty() || std::cmp_not_equal(table.device(), device)) continue;
    const int64_t bytes = program::BytesOf(table);
    room -= bytes;
    if (room >= 0) continue;
    engine.Warn(absl::StrCat("table '", table.name(), "' (", bytes,
                             " bytes) stays in memory beyond the cache's size, because ", reader,
                             " reads all of it"));
  }
}

// Maps each weight's name to the label of the first node that reads it.
std::map<std::string_view, std::string> FirstReadersOf(const graph::OnnxModel& model) {
  std::map<std::string_view, std::string> readers;
  for (const graph::OnnxNode& node : model.graph.nodes) {
    node.ForEachUse([&](graph::ValueId value) {
      const std::string& name = model.names[value];
      if (model.weights.contains(name) || model.other_weights.contains(name))
        readers.emplace(name, node.Label());
    });
  }
  return readers;
}

}  // namespace

std::vector<UnbudgetedWeight> FindUnbudgetedWeights(const program::Program& program,
                                                    const graph::OnnxModel& model) {
  constexpr size_t kSmallestListed = 1 << 20;
  std::map<std::string, size_t> sizes;
  for (const auto& [name, weight] : model.weights) sizes[name] = weight.size;
  for (const auto& [name, weight] : model.other_weights)
    sizes[name] = weight.bytes.has_value() ? weight.bytes->size : weight.proto.size();
  std::vector<UnbudgetedWeight> weights;
  for (const program::Table& table : program.tables()) {
    sizes.erase(table.name());
    const std::string& reader = program::WholeReaderOf(table);
    const int64_t bytes = program::BytesOf(table);
    if (!reader.empty() && std::cmp_greater_equal(bytes, kSmallestListed))
      weights.push_back({table.name(), bytes, reader + " reads all of it"});
  }
  std::erase_if(sizes, [](const auto& entry) { return entry.second < kSmallestListed; });
  if (!sizes.empty()) {
    const std::set<std::string> gathered = FindGatheredWeights(model);
    const std::map<std::string_view, std::string> readers = FirstReadersOf(model);
    for (const auto& [name, bytes] : sizes) {
      const auto reader = readers.find(name);
      std::string reason = "it is an output";
      if (gathered.contains(name)) {
        reason = "it is gathered from, but not only by whole rows and row-wise functions";
      } else if (reader != readers.end()) {
        reason = reader->second + " reads all of it";
      }
      weights.push_back({name, static_cast<int64_t>(bytes), std::move(reason)});
    }
  }
  std::ranges::stable_sort(weights, std::greater(), &UnbudgetedWeight::bytes);
  return weights;
}

void WarnOfMemoryBeyondBudget(const Engine& engine, const program::Program& program,
                              absl::Span<const UnbudgetedWeight> weights) {
  for (int device = 0; device < engine.group_size(); ++device)
    WarnOfTablesBeyondBudget(engine, program, device);
  constexpr int64_t kLargestDenseLayer = 8 << 20;
  const int64_t limit = std::max(engine.rows().memory_use().device_budget, kLargestDenseLayer);
  for (const UnbudgetedWeight& weight : weights) {
    if (weight.bytes <= limit ||
        std::ranges::count(program.tables(), weight.name, &program::Table::name) > 0) {
      continue;
    }
    engine.Warn(absl::StrCat("weight '", weight.name, "' (", weight.bytes,
                             " bytes) stays in memory beyond the cache's size, because ",
                             weight.reason));
  }
}

}  // namespace larder
