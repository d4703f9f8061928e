// Edits a program's list of tables, and decides which device holds each table when the program runs
// on a group of devices.

#ifndef LARDER_FLOW_GRAPH_TABLE_LAYOUT_H_
#define LARDER_FLOW_GRAPH_TABLE_LAYOUT_H_

#include "flow/program/program.pb.h"

namespace larder::graph {

// Balances the tables over the program's devices. Each table, from the largest down, goes to the
// device with the fewest bytes so far, or to the first such device on a tie.
void SpreadTables(program::Program& program);

using Tables = google::protobuf::RepeatedPtrField<program::Table>;

// Replaces the program's list of tables and renumbers its lookups to match. `tables` must include,
// by name, every table that the program looks up.
void ReplaceTables(const Tables& tables, program::Program& program);

template <typename Visitor>
void ForEachLookup(program::Program& program, Visitor visit) {
  for (program::Instruction& instruction : *program.mutable_run()) {
    if (!instruction.has_lookups()) continue;
    for (program::TableLookup& lookup : *instruction.mutable_lookups()->mutable_lookups())
      visit(lookup);
  }
}

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_TABLE_LAYOUT_H_
