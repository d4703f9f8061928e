// Lets a graph compute once what its caller repeats in every row. A model that was exported for
// rows of (user, item) pairs is given the same user again and again when it ranks. The parts of the
// inputs that might repeat are called fields (see Field in program.proto).

#ifndef LARDER_FLOW_GRAPH_PASSES_REPEATED_FIELDS_H_
#define LARDER_FLOW_GRAPH_PASSES_REPEATED_FIELDS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// Each range of columns that the graph slices from a matrix, each column of ids that share a table
// as separate features, and each input that the graph reads in any other way, in the order of the
// inputs. Inputs that cannot have several rows do not count.
std::vector<program::Field> FindFields(const Graph& graph);

// Returns a graph that is equivalent as long as each of the `fields` is the same in all rows. It
// has new inputs in front of the others: the first row of each input that has one of the fields, in
// order. It broadcasts the fields from there, and the algebraic passes do the rest.
absl::StatusOr<Graph> BroadcastFields(const Graph& graph, absl::Span<const program::Field> fields);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_REPEATED_FIELDS_H_
