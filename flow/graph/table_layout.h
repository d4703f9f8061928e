// Which device of a group keeps each table.

#ifndef LARDER_FLOW_GRAPH_TABLE_LAYOUT_H_
#define LARDER_FLOW_GRAPH_TABLE_LAYOUT_H_

#include "flow/program/program.pb.h"

namespace larder::graph {

// Gives each table, from the largest down, to the first of the program's devices that has the
// fewest bytes so far.
void SpreadTables(program::Program& program);

using Tables = google::protobuf::RepeatedPtrField<program::Table>;

// Gives the program these tables, among which are all that it looks up, by name.
void ReplaceTables(const Tables& tables, program::Program& program);

template <typename Visitor>
void ForEachLookup(program::Program& program, Visitor visit) {
  for (program::Instruction& instruction : *program.mutable_run()) {
    if (!instruction.has_lookups()) continue;
    for (program::Lookup& lookup : *instruction.mutable_lookups()->mutable_lookups()) visit(lookup);
  }
}

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_TABLE_LAYOUT_H_
