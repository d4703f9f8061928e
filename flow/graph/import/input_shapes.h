// Gives the model's inputs their symbolic shapes. The shapes start from the axis names that the
// ONNX file declares, and are corrected when importing the graph shows, for example, that two axes
// with different names must be equally long.

#ifndef LARDER_FLOW_GRAPH_IMPORT_INPUT_SHAPES_H_
#define LARDER_FLOW_GRAPH_IMPORT_INPUT_SHAPES_H_

#include <map>
#include <set>
#include <string>

#include "flow/graph/ir.h"
#include "flow/signature.h"

namespace larder::graph {

// The declared names are unreliable. An exporter may give one length a different name in each
// input, or declare a fixed length as varying. Users often give every input's first axis the same
// name, even the axis of a bag's ids, whose length is not the batch size.
class InputShapes {
 public:
  Dims Of(const TensorSpec& input) const;

  // Merges each symbol that `graph` requires to equal another symbol or a number, and gives a new
  // symbol to ids that share one with their bags' offsets. Returns whether any shape changed, in
  // which case the import should be repeated.
  bool Learn(const Graph& graph);

 private:
  bool Merge(const Graph& graph);
  bool SeparateBags(const Graph& graph);
  Dim Resolve(Dim dim) const;

  std::map<std::string, Dim> replacements_;
  std::set<std::string> separated_;  // Inputs whose first axis has a symbol of its own.
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_INPUT_SHAPES_H_
