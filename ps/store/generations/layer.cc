#include "ps/store/generations/layer.h"

namespace larder::ps {

bool IsFolded(const Generation& generation) {
  return !generation.beneath.empty() && generation.beneath.back().number != generation.parent;
}

std::vector<TableSchema> StoredTables(const Generation& generation) {
  if (generation.kind() != Generation::Kind::kUpdate) return generation.spec.tables;
  std::vector<TableSchema> tables;
  for (const TableLayer& layer : generation.table_layers) {
    TableSchema& table = tables.emplace_back(generation.spec.tables[layer.table]);
    table.rows = layer.stored_rows;
    table.keyed = true;
    ++table.state_width;  // The mark.
  }
  if (!IsFolded(generation)) return tables;
  for (const TableLayer& layer : generation.table_layers) {
    tables.push_back({.name = generation.spec.tables[layer.table].name,
                      .rows = layer.upserts + layer.deletes,
                      .keyed = true});
  }
  return tables;
}

}  // namespace larder::ps
