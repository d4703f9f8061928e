#include "flow/graph/table_layout.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "flow/program/program_signature.h"

namespace larder::graph {

void SpreadTables(program::Program& program) {
  std::vector<program::Table*> tables;
  for (program::Table& table : *program.mutable_tables()) tables.push_back(&table);
  std::ranges::stable_sort(tables, std::greater(),
                           [](const program::Table* table) { return program::BytesOf(*table); });
  std::vector<int64_t> loads(program.devices_size());
  for (program::Table* table : tables) {
    const auto least = std::ranges::min_element(loads);
    *least += program::BytesOf(*table);
    table->set_device(static_cast<uint32_t>(least - loads.begin()));
  }
}

void ReplaceTables(const Tables& tables, program::Program& program) {
  ForEachLookup(program, [&](program::TableLookup& lookup) {
    const std::string& name = program.tables(static_cast<int>(lookup.table())).name();
    lookup.set_table(std::ranges::find(tables, name, &program::Table::name) - tables.begin());
  });
  *program.mutable_tables() = tables;
}

}  // namespace larder::graph
