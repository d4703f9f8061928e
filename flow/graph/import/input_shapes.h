// The shapes of a model's inputs, as formulas.

#ifndef LARDER_FLOW_GRAPH_IMPORT_INPUT_SHAPES_H_
#define LARDER_FLOW_GRAPH_IMPORT_INPUT_SHAPES_H_

#include <map>
#include <string>

#include "flow/graph/ir.h"
#include "flow/program/signature.h"

namespace larder::graph {

// An exporter may name one length differently in each input, or leave open one that is fixed.
class InputShapes {
 public:
  Dims Of(const TensorSpec& input) const;

  // Takes note of each symbol that `graph` requires to equal another symbol or a number. Returns
  // whether there was one.
  bool Merge(const Graph& graph);

 private:
  Dim Resolve(Dim dim) const;

  std::map<std::string, Dim> replacements_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_INPUT_SHAPES_H_
