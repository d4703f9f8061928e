// What ServiceHost::Load goes by, for a server that must know beforehand.

#ifndef LARDER_FLOW_MODEL_SERVICE_LOAD_RULES_H_
#define LARDER_FLOW_MODEL_SERVICE_LOAD_RULES_H_

#include <string_view>

#include "flow/model/runtime.h"

namespace larder {

inline constexpr std::string_view kPipelineExtensions[] = {".txtpb", ".pbtxt", ".textproto"};

// Whether they name a config, or a generation, which is read whichever weights it belongs to. A
// pipeline of several ONNX models is then refused.
inline bool IsForOneModel(const LoadOptions& options) {
  return options.generation != 0 || options.config.has_value() || !options.config_path.empty();
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SERVICE_LOAD_RULES_H_
