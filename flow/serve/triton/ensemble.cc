#include "flow/serve/triton/ensemble.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/triton/model_config.pb.h"

namespace larder::serve {
namespace {

// Two stages' names must fit in the name of a queue.
constexpr size_t kLongestStageName = 56;

// A member's tensor as its ONNX model has it.
Shape ShapeInModel(const TensorMapping::Link& link) {
  return link.model_shape.value_or(ShapeOf(link.spec));
}

// Where a tensor of the ensemble comes from, or one place that it goes to.
struct TensorEnd {
  // Empty for the request or the response.
  std::optional<size_t> step;
  // The tensor's name in that step's model, or else in the ensemble.
  std::string name;
  // Null for the request or the response.
  const TensorMapping::Link* link = nullptr;
};

struct EnsembleTensor {
  std::vector<TensorEnd> sources;
  std::vector<TensorEnd> readers;
};

void AddToPort(std::vector<sched::Port>& ports, const std::string& queue, const std::string& name) {
  auto port = std::ranges::find(ports, queue, &sched::Port::queue);
  if (port == ports.end()) port = ports.insert(port, {.queue = queue});
  port->tensors.push_back(name);
}

class EnsembleWirer {
 public:
  EnsembleWirer(const TritonConfig& config, absl::Span<const EnsembleMember> members)
      : config_(config), members_(members) {}

  absl::StatusOr<EnsemblePipeline> Run() && {
    const triton::ModelConfig& proto = config_.proto();
    if (proto.input().empty() || proto.output().empty())
      return config_.Refuse("an ensemble must list its 'input' and its 'output'");
    for (const triton::Input& input : proto.input())
      tensors_[input.name()].sources.push_back({.name = input.name()});
    for (const triton::Output& output : proto.output())
      tensors_[output.name()].readers.push_back({.name = output.name()});
    for (const triton::Ensemble::Step& step : proto.ensemble_scheduling().step())
      LARDER_RETURN_IF_ERROR(AddStep(step));
    for (const auto& [name, tensor] : tensors_) LARDER_RETURN_IF_ERROR(Connect(name, tensor));
    return std::move(pipeline_);
  }

 private:
  absl::Status AddStep(const triton::Ensemble::Step& step) {
    const size_t index = pipeline_.spec.stages.size();
    const EnsembleMember& member = members_[index];
    pipeline_.spec.stages.emplace_back(member.stage).name = NewStageName(step.model_name());
    for (const bool is_input : {true, false}) {
      const auto& links = is_input ? member.tensors.inputs() : member.tensors.outputs();
      const auto& unordered = is_input ? step.input_map() : step.output_map();
      for (const auto& [own_name, name] :
           std::map<std::string, std::string>(unordered.begin(), unordered.end())) {
        const auto link =
            std::ranges::find(links, own_name, [](const auto& each) { return each.spec.name; });
        if (link == links.end()) {
          return config_.Refuse(absl::StrCat("model ", Quoted(step.model_name()), " has no ",
                                             is_input ? "input " : "output ", Quoted(own_name)));
        }
        EnsembleTensor& tensor = tensors_[name];
        (is_input ? tensor.readers : tensor.sources).push_back({index, own_name, &*link});
      }
    }
    return absl::OkStatus();
  }

  // A stage is named after its model, within the scheduler's rules for names.
  std::string NewStageName(std::string_view model) {
    std::string plain(model.substr(0, kLongestStageName));
    std::ranges::replace_if(plain, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
    std::string name = plain;
    for (int use = 2; !stage_names_.insert(name).second; ++use)
      name = absl::StrCat(plain, "_", use);
    return name;
  }

  // Queues carry tensors in the shapes of the ONNX models. The request and the response are
  // reshaped to suit them, and a reader that needs another shape gets a stage that reshapes.
  absl::Status Connect(const std::string& name, const EnsembleTensor& tensor) {
    if (tensor.sources.size() != 1) {
      return config_.Refuse(absl::StrCat("the tensor ", Quoted(name),
                                         " must come from one input or step, but comes from ",
                                         tensor.sources.size()));
    }
    const TensorEnd& source = tensor.sources.front();
    std::vector<const TensorMapping::Link*> links = {source.link};
    for (const TensorEnd& reader : tensor.readers) links.push_back(reader.link);
    std::erase(links, nullptr);
    const bool is_reshaped =
        std::ranges::any_of(links, [](const auto* link) { return link->model_shape.has_value(); });
    const Shape carried = is_reshaped ? ShapeInModel(*links.front()) : Shape();
    if (is_reshaped) pipeline_.model_shapes[name] = carried;
    for (const TensorEnd& reader : tensor.readers) {
      const Shape wanted =
          is_reshaped && reader.link != nullptr ? ShapeInModel(*reader.link) : carried;
      if (carried == wanted) {
        Join(source, reader);
      } else if (FixedRuns(carried) == FixedRuns(wanted)) {
        const TensorEnd between = {pipeline_.spec.stages.size(), reader.link->spec.name};
        pipeline_.spec.stages.push_back(ReshapingStage(reader.link->spec, carried, wanted));
        pipeline_.spec.stages.back().name = NewStageName("reshape");
        Join(source, between);
        Join(between, reader);
      } else {
        return config_.Refuse(absl::StrCat(
            "no 'reshape' can turn the tensor ", Quoted(name), " from ", ShapeToString(carried),
            " in one ONNX model into ", ShapeToString(wanted), " in another"));
      }
    }
    return absl::OkStatus();
  }

  // All tensors between the same two stages share a queue.
  void Join(const TensorEnd& source, const TensorEnd& reader) {
    sched::PipelineSpec& spec = pipeline_.spec;
    const std::string queue =
        absl::StrCat(source.step ? spec.stages[*source.step].name : "request", ".",
                     reader.step ? spec.stages[*reader.step].name : "response");
    AddToPort(source.step ? spec.stages[*source.step].outputs : spec.request, queue, source.name);
    AddToPort(reader.step ? spec.stages[*reader.step].inputs : spec.response, queue, reader.name);
  }

  const TritonConfig& config_;
  const absl::Span<const EnsembleMember> members_;
  std::map<std::string, EnsembleTensor> tensors_;
  std::set<std::string> stage_names_ = {"request", "response"};
  EnsemblePipeline pipeline_;
};

}  // namespace

absl::StatusOr<EnsemblePipeline> PipelineOfEnsemble(const TritonConfig& config,
                                                    absl::Span<const EnsembleMember> members) {
  return EnsembleWirer(config, members).Run();
}

}  // namespace larder::serve
