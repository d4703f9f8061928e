#include "flow/sched/wiring.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/sched/stage_errors.h"

namespace larder::sched {
namespace {

using Specs = std::vector<TensorSpec>;

int PositionOf(const Specs& specs, std::string_view name) {
  return static_cast<int>(std::ranges::find(specs, name, &TensorSpec::name) - specs.begin());
}

absl::StatusOr<std::vector<ResolvedPort>> Resolve(const std::vector<Port>& ports,
                                                  const Specs& specs, std::string_view kind) {
  std::vector<ResolvedPort> resolved_ports;
  for (const Port& port : ports) {
    ResolvedPort& resolved = resolved_ports.emplace_back(
        port.queue, std::vector<int>(port.tensors.empty() ? specs.size() : 0));
    std::iota(resolved.positions.begin(), resolved.positions.end(), 0);
    for (const std::string& name : port.tensors) {
      if (resolved.positions.emplace_back(PositionOf(specs, name)) < std::ssize(specs)) continue;
      const auto format = [](std::string* text, const TensorSpec& spec) {
        text->append(spec.name);
      };
      return absl::InvalidArgumentError(absl::StrCat(
          "the model has no ", kind, " '", name, "', only: ", absl::StrJoin(specs, ", ", format)));
    }
  }
  return resolved_ports;
}

absl::StatusOr<Wiring::StagePorts> WireStage(const StageSpec& spec, const Signature& signature) {
  Wiring::StagePorts stage;
  LARDER_ASSIGN_OR_RETURN(stage.inputs, Resolve(spec.inputs, signature.inputs, "input"));
  LARDER_ASSIGN_OR_RETURN(stage.outputs, Resolve(spec.outputs, signature.outputs, "output"));
  for (int input = 0; input < std::ssize(signature.inputs); ++input) {
    int64_t feeds = 0;
    for (const ResolvedPort& resolved : stage.inputs)
      feeds += std::ranges::count(resolved.positions, input);
    if (feeds == 1) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(feeds == 0 ? "no queue feeds" : "more than one tensor feeds", " input '",
                     signature.inputs[input].name, "'"));
  }
  return stage;
}

bool CanBeEqual(const TensorSpec& a, const TensorSpec& b) {
  if (a.any_rank || b.any_rank) return a.type == b.type;
  return a.type == b.type &&
         std::ranges::equal(a.axes, b.axes, [](const AxisSpec& x, const AxisSpec& y) {
           return !x.size.has_value() || !y.size.has_value() || x.size == y.size;
         });
}

// Adds one stage's requirements, `wanted`, to an input of the pipeline, which may feed several
// stages.
void AlsoFeed(const TensorSpec& wanted, TensorSpec& input) {
  input.holds_keys &= wanted.holds_keys;
  if (!wanted.holds_ids.empty() && wanted.holds_ids != input.holds_ids) {
    std::vector<bool> either(
        std::lcm(std::max<size_t>(input.holds_ids.size(), 1), wanted.holds_ids.size()));
    for (int64_t i = 0; i < std::ssize(either); ++i)
      either[i] = input.HoldsIdAt(i) || wanted.HoldsIdAt(i);
    input.holds_ids = std::move(either);
  }
  if (wanted.any_rank) return;
  if (std::exchange(input.any_rank, false)) {
    input.axes = wanted.axes;
    input.row_axis = wanted.row_axis;
  }
  for (size_t axis = 0; axis < input.axes.size(); ++axis) {
    if (wanted.axes[axis].size.has_value()) input.axes[axis] = wanted.axes[axis];
  }
}

absl::Status Mismatch(std::string_view queue, const TensorSpec& given, const TensorSpec& wanted) {
  return absl::InvalidArgumentError(absl::StrCat("queue '", queue, "' carries '", given.name, "', ",
                                                 given.TypeString(), ", to '", wanted.name, "', ",
                                                 wanted.TypeString()));
}

absl::Status CheckCount(std::string_view queue, size_t given, size_t wanted) {
  if (given == wanted) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("queue '", queue, "' is given ", given,
                                                 " tensors, and its reader takes ", wanted));
}

class Wirer {
 public:
  Wirer(const PipelineSpec& spec, absl::Span<const Signature> signatures)
      : spec_(spec), signatures_(signatures) {}

  absl::StatusOr<Wiring> Run() && {
    for (size_t i = 0; i < signatures_.size(); ++i) {
      absl::StatusOr<Wiring::StagePorts> stage = WireStage(spec_.stages[i], signatures_[i]);
      if (!stage.ok()) return BlameStage(stage.status(), spec_.stages[i].name);
      Record(stage->inputs, signatures_[i].inputs, wanted_);
      Record(stage->outputs, signatures_[i].outputs, given_);
      wiring_.stages.push_back(*std::move(stage));
    }
    for (const auto& [queue, given] : given_) {
      if (wanted_.contains(queue)) LARDER_RETURN_IF_ERROR(Match(queue, given, wanted_[queue]));
    }
    for (const Port& port : spec_.request) LARDER_RETURN_IF_ERROR(AddRequest(port));
    for (const Port& port : spec_.response) LARDER_RETURN_IF_ERROR(AddResponse(port));
    Signature& signature = wiring_.signature;
    NoteIdsOfLaterStages();
    signature.splittable_rows = std::ranges::all_of(
        signatures_, [&](const Signature& stage) { return KeepsRowsApart(stage); });
    signature.independent_rows =
        signature.splittable_rows && std::ranges::all_of(signatures_, &Signature::independent_rows);
    signature.squeezes_one_row = std::ranges::any_of(signatures_, &Signature::squeezes_one_row);
    for (size_t i = 0; i < signatures_.size(); ++i) AddBags(signatures_[i], wiring_.stages[i]);
    DropPartialBags();
    if (signature.independent_rows && signatures_.size() > 1) NameRowsAlike();
    return std::move(wiring_);
  }

 private:
  static void Record(const std::vector<ResolvedPort>& resolved_ports, const Specs& specs,
                     std::map<std::string, Specs>& by_queue) {
    for (const ResolvedPort& resolved : resolved_ports) {
      for (const int position : resolved.positions)
        by_queue[resolved.queue].push_back(specs[position]);
    }
  }

  // If a later stage reads ids from a floating-point input, nothing says which columns the earlier
  // stages pass on to it. Any floating-point value in the request may then be an id.
  void NoteIdsOfLaterStages() {
    const auto holds_ids = [](const TensorSpec& input) { return !input.holds_ids.empty(); };
    const bool any = std::ranges::any_of(wanted_, [&](const auto& queue) {
      return given_.contains(queue.first) && std::ranges::any_of(queue.second, holds_ids);
    });
    for (TensorSpec& input : wiring_.signature.inputs) {
      if (any && IsFloatingPoint(input.type)) input.holds_ids = {true};
    }
  }

  // Whether the stage lets the pipeline's batches be split. In a pipeline of several stages, all
  // inputs must have rows on the first axis, because another stage's rows could otherwise reach an
  // input that is not read row by row.
  bool KeepsRowsApart(const Signature& stage) const {
    const auto starts_with_rows = [](const TensorSpec& input) { return input.row_axis == 0; };
    return (stage.independent_rows || stage.splittable_rows) &&
           (signatures_.size() == 1 || std::ranges::all_of(stage.inputs, starts_with_rows));
  }

  static absl::Status Match(std::string_view queue, const Specs& given, const Specs& wanted) {
    LARDER_RETURN_IF_ERROR(CheckCount(queue, given.size(), wanted.size()));
    for (size_t i = 0; i < given.size(); ++i) {
      // An output may list no axes because its rank is known only once it has run.
      const bool fits =
          given[i].axes.empty() ? given[i].type == wanted[i].type : CanBeEqual(given[i], wanted[i]);
      if (!fits) return Mismatch(queue, given[i], wanted[i]);
    }
    return absl::OkStatus();
  }

  absl::Status AddRequest(const Port& port) {
    const Specs& wanted = wanted_[port.queue];
    if (!port.tensors.empty())
      LARDER_RETURN_IF_ERROR(CheckCount(port.queue, port.tensors.size(), wanted.size()));
    Specs& inputs = wiring_.signature.inputs;
    ResolvedPort& resolved = wiring_.request.emplace_back(port.queue);
    for (size_t i = 0; i < wanted.size(); ++i) {
      const std::string& name = port.tensors.empty() ? wanted[i].name : port.tensors[i];
      const int position = resolved.positions.emplace_back(PositionOf(inputs, name));
      if (position == std::ssize(inputs)) inputs.emplace_back(wanted[i]).name = name;
      TensorSpec& input = inputs[position];
      if (!CanBeEqual(input, wanted[i])) return Mismatch(port.queue, input, wanted[i]);
      AlsoFeed(wanted[i], input);
    }
    return absl::OkStatus();
  }

  absl::Status AddResponse(const Port& port) {
    const Specs& given = given_[port.queue];
    if (!port.tensors.empty())
      LARDER_RETURN_IF_ERROR(CheckCount(port.queue, given.size(), port.tensors.size()));
    Specs& outputs = wiring_.signature.outputs;
    // A model may list an output twice, so a response that just mirrors one model may do so too.
    const bool as_the_model = port.tensors.empty() && spec_.response.size() == 1;
    ResolvedPort& resolved = wiring_.response.emplace_back(port.queue);
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string& name = port.tensors.empty() ? given[i].name : port.tensors[i];
      if (!as_the_model && PositionOf(outputs, name) < std::ssize(outputs)) {
        return absl::InvalidArgumentError(
            absl::StrCat("the response has two tensors named '", name, "'"));
      }
      resolved.positions.push_back(static_cast<int>(outputs.size()));
      outputs.emplace_back(given[i]).name = name;
    }
    return absl::OkStatus();
  }

  // A model's bag is also a bag of the pipeline if its offsets and values both come straight from
  // the request.
  void AddBags(const Signature& model, const Wiring::StagePorts& stage) {
    std::map<int, int> in_request;
    for (const ResolvedPort& input : stage.inputs) {
      const auto source = std::ranges::find(wiring_.request, input.queue, &ResolvedPort::queue);
      if (source == wiring_.request.end()) continue;
      for (size_t i = 0; i < input.positions.size(); ++i)
        in_request[input.positions[i]] = source->positions[i];
    }
    Signature& pipeline = wiring_.signature;
    for (const BagSpec& bag : model.bags) {
      if (!in_request.contains(bag.offsets) || !in_request.contains(bag.values)) {
        pipeline.independent_rows = pipeline.splittable_rows = false;
        continue;
      }
      BagSpec outer = bag;
      outer.offsets = in_request[bag.offsets];
      outer.values = in_request[bag.values];
      const auto is_same = [&](const BagSpec& known) {
        return known.offsets == outer.offsets && known.values == outer.values &&
               known.line == outer.line;
      };
      if (std::ranges::none_of(pipeline.bags, is_same)) pipeline.bags.push_back(outer);
    }
  }

  // Stages may disagree about an input of offsets, or make the values of some of its lines.
  void DropPartialBags() {
    Signature& pipeline = wiring_.signature;
    const auto is_whole = [&](const BagSpec& bag) { return HasWholeOffsets(pipeline, bag); };
    if (std::ranges::all_of(pipeline.bags, is_whole)) return;
    pipeline.bags.clear();
    pipeline.independent_rows = pipeline.splittable_rows = false;
  }

  // Gives every batch axis the name "rows". Each model has its own name for that axis, and a
  // signature shows that sizes are equal by equal names.
  void NameRowsAlike() {
    Signature& pipeline = wiring_.signature;
    const auto rename = [](TensorSpec& spec) {
      if (!spec.axes.empty()) spec.axes.front().name = "rows";
    };
    std::ranges::for_each(pipeline.outputs, rename);
    for (int i = 0; i < std::ssize(pipeline.inputs); ++i) {
      const auto is_longer = [&](const BagSpec& bag) {
        return bag.values == i || (bag.offsets == i && bag.has_end);
      };
      if (std::ranges::none_of(pipeline.bags, is_longer)) rename(pipeline.inputs[i]);
    }
  }

  const PipelineSpec& spec_;
  const absl::Span<const Signature> signatures_;
  Wiring wiring_;
  // By queue name: the tensors that the writing stage gives, and that the reading stage wants.
  std::map<std::string, Specs> given_;
  std::map<std::string, Specs> wanted_;
};

}  // namespace

absl::StatusOr<Wiring> Wire(const PipelineSpec& spec, absl::Span<const Signature> signatures) {
  return Wirer(spec, signatures).Run();
}

}  // namespace larder::sched
