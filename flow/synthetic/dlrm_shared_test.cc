// Compares the generated graphs with ones that PyTorch exported.

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/shared_models.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/onnx/messages.h"
#include "flow/synthetic/dlrm.h"

namespace larder {
namespace {

using Numbers = absl::flat_hash_map<std::string, size_t>;

// A line for each node, with values numbered in order of appearance and no other names.
void Outline(const onnx::GraphProto& graph, Numbers& numbers, std::string& text) {
  const auto append = [&](const std::string& value) {
    absl::StrAppend(&text, " %", numbers.try_emplace(value, numbers.size()).first->second);
  };
  for (const onnx::ValueInfoProto& input : graph.input()) {
    append(input.name());
    text += input.type().ShortDebugString();
  }
  for (const onnx::NodeProto& node : graph.node()) {
    absl::StrAppend(&text, "\n", node.op_type());
    for (const std::string& input : node.input()) append(input);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) {
        Outline(attribute.g(), numbers, text);
      } else {
        text += attribute.ShortDebugString();
      }
    }
    for (const std::string& output : node.output()) append(output);
  }
  for (const onnx::ValueInfoProto& output : graph.output()) append(output.name());
}

std::string OutlineOf(const std::string& path) {
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(ReadFile(path).value()));
  Numbers numbers;
  std::string text = model.opset_import(0).ShortDebugString();
  Outline(model.graph(), numbers, text);
  return text;
}

TEST(Dlrm, IsTheExportersGraphNodeForNode) {
  const TempFolder folder;
  for (const bool bags : {false, true}) {
    LARDER_ASSERT_OK(WriteDlrm({.bags = bags, .rows = 3}, folder.PathOf("model.onnx")));
    EXPECT_EQ(OutlineOf(folder.PathOf("model.onnx")),
              OutlineOf(SharedModelFolder(bags ? "dlrm_bags" : "dlrm") + "model.onnx"));
  }
}

}  // namespace
}  // namespace larder
