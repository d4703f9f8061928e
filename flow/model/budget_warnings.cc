#include "flow/model/budget_warnings.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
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

// Warns of large weights that are not tables, such as quantised embeddings.
void WarnOfWeightsBeyondBudget(const Engine& engine, const program::Program& program,
                               const graph::OnnxModel& model) {
  constexpr int64_t kLargestDenseLayer = 8 << 20;
  const int64_t limit = std::max(engine.rows().memory_use().device_budget, kLargestDenseLayer);
  for (const auto& [name, weight] : model.weights) {
    if (std::cmp_less_equal(weight.size, limit) ||
        std::ranges::count(program.tables(), name, &program::Table::name) > 0) {
      continue;
    }
    engine.Warn(
        absl::StrCat("weight '", name, "' (", weight.size,
                     " bytes) stays in memory beyond the cache's size, because only a float32 or "
                     "float16 matrix that is read by rows is a table"));
  }
}

}  // namespace

void WarnOfMemoryBeyondBudget(const Engine& engine, const program::Program& program,
                              const graph::OnnxModel& model) {
  for (int device = 0; device < engine.group_size(); ++device)
    WarnOfTablesBeyondBudget(engine, program, device);
  WarnOfWeightsBeyondBudget(engine, program, model);
}

}  // namespace larder
