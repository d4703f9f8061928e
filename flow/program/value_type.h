// Describes the type of any ONNX value, including the types that only the fallback can handle, such
// as sequences and maps.

#ifndef LARDER_FLOW_PROGRAM_VALUE_TYPE_H_
#define LARDER_FLOW_PROGRAM_VALUE_TYPE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "flow/signature.h"

namespace larder::fallback {

// A tensor, perhaps inside sequences, maps and optionals. Element types are ONNX's numbers.
struct ValueType {
  struct Container {
    enum class Kind : uint8_t { kSequence, kMap, kOptional };

    Kind kind = Kind::kSequence;
    int key_type = 0;  // Of a map.
  };

  std::vector<Container> containers;  // The outermost first.
  int element_type = 0;
  // Empty if the rank is not known. An axis may have neither size nor name.
  std::optional<std::vector<AxisSpec>> axes;
};

}  // namespace larder::fallback

#endif  // LARDER_FLOW_PROGRAM_VALUE_TYPE_H_
