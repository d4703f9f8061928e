// Converts between Larder's element types and those of Triton's model configuration. Thread-safe.

#ifndef LARDER_FLOW_SERVE_TRITON_DATA_TYPES_H_
#define LARDER_FLOW_SERVE_TRITON_DATA_TYPES_H_

#include "absl/strings/str_cat.h"
#include "device/dtype.h"
#include "flow/serve/protocol/wire_tensor.h"
#include "flow/serve/triton/model_config.pb.h"

namespace larder::serve {

// A config's name for a type is the protocol's name after "TYPE_", except for strings.
inline triton::DataType ConfigTypeOf(DType type) {
  triton::DataType named = triton::TYPE_INVALID;
  const bool has_same_name =
      triton::DataType_Parse(absl::StrCat("TYPE_", DatatypeName(type)), &named);
  return has_same_name ? named : triton::TYPE_STRING;
}

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TRITON_DATA_TYPES_H_
