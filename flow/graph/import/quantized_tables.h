// Recognises the quantised tables that ONNX Runtime's tools and `larder-ctl quantize` write, before
// the import. Each becomes a float weight that plain Gather nodes read, so the compiler finds its
// lookups and bags as for any table, while the weight's `quantized` keeps the rows packed.

#ifndef LARDER_FLOW_GRAPH_IMPORT_QUANTIZED_TABLES_H_
#define LARDER_FLOW_GRAPH_IMPORT_QUANTIZED_TABLES_H_

#include <set>
#include <string>

#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// A matrix of 8-bit or 4-bit integers qualifies if all its uses dequantise it with the same weights
// and take whole rows, in any of these forms:
//
//   Gather(DequantizeLinear(codes, ...), ids)  with a scale for the table, a row or a row's block
//   DequantizeLinear(Gather(codes, ids), ...)  with a scale for the table
//   GatherBlockQuantized(codes, ids, ...)
//
// The table keeps the name of its codes. Any other node, valid or not, is left to the import. Reads
// no weight's values, and changes nothing that `model` shares with its copies. Skips the codes that
// `except` names.
void PackQuantizedTables(OnnxModel& model, const std::set<std::string>& except = {});

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_QUANTIZED_TABLES_H_
