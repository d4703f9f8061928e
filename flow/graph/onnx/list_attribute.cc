#include "flow/graph/onnx/list_attribute.h"

#include "flow/graph/onnx/messages.h"

namespace larder::graph {

std::vector<std::string> DecodeStrings(const OtherAttribute& attribute) {
  onnx::AttributeProto proto;
  if (!proto.ParseFromString(attribute.proto)) return {};
  return {proto.strings().begin(), proto.strings().end()};
}

std::vector<float> DecodeFloats(const OtherAttribute& attribute) {
  onnx::AttributeProto proto;
  if (!proto.ParseFromString(attribute.proto)) return {};
  return {proto.floats().begin(), proto.floats().end()};
}

}  // namespace larder::graph
