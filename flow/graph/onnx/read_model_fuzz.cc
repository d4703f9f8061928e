// Fuzzes the ONNX reader. Every model that the reader accepts must keep the invariants of
// onnx_model.h, and its weights must be readable.

#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "base/file.h"
#include "base/testing/fuzz.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/graph/onnx/structure_digest.h"
#include "flow/graph/testing/model_file.h"

namespace larder {
namespace {

constexpr std::string_view kGather = R"(
    g (int64[N] ids) => (float[N, 100] y) <int32[2] typed = {1, 2}> {
      y = Op<axis = 0, alpha = 0.5, mode = "up", perm = [1, 0], t = bool[1] {1}>(rows, , typed, k)
      rows = Gather(table, ids)
      k = Constant<value_ints = [3]>()
    })";

constexpr std::string_view kNested = R"(
    g (float[?] x, bool c) => (float[N] y) {
      y = If(c) <then_branch = t () => (float[N] r) { r = f.F<gain = 2.0>(x) },
                 else_branch = e () => (float[N] x) {}>
    }
    <domain: "f"> F <gain, axis: int = 1> (p, spare) => (q) {
      k = Constant<value_float: float = @gain>()
      q = Op<axis: int = @axis>(p, k, spare)
    })";

Initializers Table() { return {{"table", Tensor::Of<float>({3, 100}, std::vector<float>(300))}}; }

// Holds the external data that one seed names.
const TempFolder& Folder() {
  static const TempFolder folder;
  [[maybe_unused]] static const std::string model =
      WriteModel(folder.path(), kGather, Table(), {.name = "external.onnx", .external_data = true});
  return folder;
}

void CheckOrder(const graph::OnnxModel& model, const graph::OnnxGraph& graph,
                std::vector<bool> defined) {
  const auto check = [&](graph::ValueId value) {
    CHECK(value == graph::kAbsent || defined.at(value) ||
          model.weights.contains(model.names[value]) ||
          model.other_weights.contains(model.names[value]));
  };
  for (const graph::ValueId input : graph.inputs) defined.at(input) = true;
  for (const graph::OnnxNode& node : graph.nodes) {
    for (const graph::ValueId input : node.inputs) check(input);
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* weight = std::get_if<graph::WeightAttribute>(&attribute))
        check(weight->value);
      if (const auto* inner = std::get_if<std::shared_ptr<graph::OnnxGraph>>(&attribute)) {
        CheckOrder(model, **inner, defined);
      }
    }
    for (const graph::ValueId output : node.outputs) {
      if (output == graph::kAbsent) continue;
      CHECK(!defined.at(output));
      defined[output] = true;
    }
  }
  for (const graph::ValueId output : graph.outputs) check(output);
}

void Try(std::string_view bytes) {
  const absl::StatusOr<graph::OnnxModel> model =
      graph::ReadModel(Folder().Write("fuzz.onnx", bytes));
  if (!model.ok()) return;
  CHECK_EQ(model->inputs.size(), model->graph.inputs.size());
  CheckOrder(*model, model->graph, std::vector<bool>(model->names.size()));
  graph::DigestStructure(*model);
  for (const auto& [name, weight] : model->weights) {
    CHECK_EQ(weight.size, ByteSizeOf(weight.type, weight.shape).value());
    std::vector<char> values(weight.size);
    CHECK_OK(weight.Read(values.data()));
  }
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  return {SerializeModel(kGather, Table()), SerializeModel(kNested),
          ReadFile(Folder().PathOf("external.onnx")).value()};
}

}  // namespace larder

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  larder::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
