// Sends a request through a pipeline of one model, which is a C++ function.

#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "flow/sched/pipeline.h"
#include "flow/sched/pipeline_file.h"
#include "flow/sched/plugin/function_loader.h"

namespace sched = larder::sched;
using larder::Tensor;

sched::ModelFunctions LoadDoubler(const LarderLoadRequest& /*request*/) {
  return {.signature = {.inputs = {{.name = "x"}}, .outputs = {{.name = "y"}}},
          .run = [](absl::Span<const Tensor> inputs) {
            return sched::Outputs{{Tensor::Of<float>({}, {2 * inputs[0].values<float>()[0]})}};
          }};
}

int main() {
  sched::Loaders loaders(sched::MakeFunctionLoader(
      [](const std::string& /*device*/) { return sched::DeviceFunctions{.load = LoadDoubler}; }));
  sched::PipelineSpec spec = sched::ParsePipeline("stage { model: 'doubler' }", ".").value();
  const auto pipeline = sched::Pipeline::Create(std::move(spec), loaders).value();

  const std::vector<Tensor> outputs =
      pipeline->Call({.inputs = {Tensor::Of<float>({}, {21})}}).value().tensors;
  CHECK_EQ(outputs[0].values<float>()[0], 42);
}
