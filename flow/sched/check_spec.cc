#include "flow/sched/check_spec.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/sched/stage_errors.h"

namespace larder::sched {
namespace {

constexpr int64_t kMaxStages = 256;
constexpr int64_t kMaxReplicas = 256;  // Summed over all stages.
constexpr int64_t kMaxCount = 1 << 20;
constexpr int64_t kMaxBatchRows = 1 << 16;
constexpr int64_t kMaxMicroseconds = kLongestWait.count();
constexpr size_t kMaxName = 128;

// Stands in for a stage's index when a queue's writer is the request or its reader is the response.
constexpr int kOutside = -1;

template <typename... Parts>
absl::Status Refuse(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status CheckRange(std::string_view what, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Refuse(what, " must be from ", least, " to ", most, ", not ", value);
}

absl::Status CheckName(std::string_view kind, std::string_view name) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (!name.empty() && name.size() <= kMaxName && std::ranges::all_of(name, is_plain)) {
    return absl::OkStatus();
  }
  return Refuse("a ", kind, " needs a name of up to ", kMaxName,
                " letters, digits, '_', '-' and '.', not '",
                absl::CHexEscape(name.substr(0, kMaxName)), "'");
}

absl::Status CheckStage(const StageSpec& stage) {
  const auto& [alignment, batching, scheduling, rest] = stage.settings;
  if (stage.model.empty()) return Refuse("no model is given");
  LARDER_RETURN_IF_ERROR(CheckRange("the replicas", stage.replicas, 1, kMaxReplicas));
  LARDER_RETURN_IF_ERROR(CheckRange("a batch's rows", batching.max_rows, 1, kMaxBatchRows));
  LARDER_RETURN_IF_ERROR(CheckRange("a batch's delay in microseconds", batching.max_delay.count(),
                                    0, kMaxMicroseconds));
  LARDER_RETURN_IF_ERROR(
      CheckRange("the incomplete groups", alignment.max_groups.value_or(1), 1, kMaxCount));
  LARDER_RETURN_IF_ERROR(CheckRange("a group's timeout in microseconds", alignment.timeout.count(),
                                    1, kMaxMicroseconds));
  LARDER_RETURN_IF_ERROR(
      CheckRange("a replica's rest in microseconds", rest.count(), 0, kMaxMicroseconds));
  if (stage.inputs.empty()) return Refuse("it reads no queue");
  if (std::ranges::all_of(stage.outputs, &std::string::empty, &Port::queue)) {
    return Refuse("it writes no queue");
  }
  return absl::OkStatus();
}

absl::Status CheckStages(const std::vector<StageSpec>& stages) {
  LARDER_RETURN_IF_ERROR(CheckRange("the number of stages", std::ssize(stages), 1, kMaxStages));
  std::set<std::string_view> names;
  int64_t replicas = 0;
  for (const StageSpec& stage : stages) {
    if (stages.size() > 1 || !stage.name.empty())
      LARDER_RETURN_IF_ERROR(CheckName("stage", stage.name));
    if (!names.insert(stage.name).second) return Refuse("two stages are named '", stage.name, "'");
    LARDER_RETURN_IF_ERROR(BlameStage(CheckStage(stage), stage.name));
    replicas += stage.replicas * std::max<int64_t>(std::ssize(stage.devices), 1);
  }
  return CheckRange("the replicas of all stages", replicas, 1, kMaxReplicas);
}

// Maps each queue's name to the index of the stage that writes it, or of the stage that reads it.
using Ends = std::map<std::string_view, int>;

absl::StatusOr<Ends> FindEnds(const PipelineSpec& spec, const std::vector<Port>& outside,
                              std::vector<Port> StageSpec::* side, std::string_view verb) {
  Ends ends;
  for (int owner = kOutside; owner < std::ssize(spec.stages); ++owner) {
    for (const Port& port : owner == kOutside ? outside : spec.stages[owner].*side) {
      if (port.queue.empty() && owner != kOutside && side == &StageSpec::outputs) continue;
      LARDER_RETURN_IF_ERROR(CheckName("queue", port.queue));
      if (!ends.emplace(port.queue, owner).second) {
        return Refuse("queue '", port.queue, "' is ", verb, " twice; give each use its own queue");
      }
    }
  }
  return ends;
}

// Sorts the stages topologically. Every stage reads a queue, so walking upstream from a stage that
// could not be sorted must reach a cycle, which the error then lists.
absl::Status CheckNoCycle(const PipelineSpec& spec, const Ends& writers) {
  std::set<int> ordered = {kOutside};
  const auto unordered_writer = [&](int stage) {
    for (const Port& port : spec.stages[stage].inputs) {
      if (!ordered.contains(writers.at(port.queue))) return writers.at(port.queue);
    }
    return kOutside;
  };
  for (size_t round = 0; round < spec.stages.size(); ++round) {
    for (int stage = 0; stage < std::ssize(spec.stages); ++stage) {
      if (unordered_writer(stage) == kOutside) ordered.insert(stage);
    }
  }
  int stage = 0;
  while (ordered.contains(stage)) ++stage;
  if (stage == std::ssize(spec.stages)) return absl::OkStatus();
  for (size_t step = 0; step < spec.stages.size(); ++step) stage = unordered_writer(stage);
  std::string cycle = spec.stages[stage].name;
  int next = stage;
  do {
    next = unordered_writer(next);
    cycle = absl::StrCat(spec.stages[next].name, " -> ", cycle);
  } while (next != stage);
  return Refuse("the stages form a cycle: ", cycle);
}

}  // namespace

void AddImpliedPorts(PipelineSpec& spec) {
  if (spec.stages.size() != 1 || !spec.request.empty() || !spec.response.empty()) return;
  StageSpec& stage = spec.stages.front();
  if (!stage.inputs.empty() || !stage.outputs.empty()) return;
  spec.request = stage.inputs = {{.queue = "request"}};
  spec.response = stage.outputs = {{.queue = "response"}};
}

absl::Status CheckSpec(const PipelineSpec& spec) {
  LARDER_RETURN_IF_ERROR(CheckRange("the requests in flight", spec.max_in_flight, 1, kMaxCount));
  LARDER_RETURN_IF_ERROR(CheckRange("a queue's capacity", spec.queue_capacity, 1, kMaxCount));
  LARDER_RETURN_IF_ERROR(CheckStages(spec.stages));
  LARDER_ASSIGN_OR_RETURN(const Ends writers,
                          FindEnds(spec, spec.request, &StageSpec::outputs, "written"));
  LARDER_ASSIGN_OR_RETURN(const Ends readers,
                          FindEnds(spec, spec.response, &StageSpec::inputs, "read"));
  for (const auto& [queue, reader] : readers) {
    if (!writers.contains(queue)) return Refuse("nothing writes queue '", queue, "'");
    if (reader == kOutside && writers.at(queue) == kOutside) {
      return Refuse("queue '", queue, "' leads from the request to the response past all stages");
    }
  }
  for (const auto& [queue, writer] : writers) {
    if (!readers.contains(queue)) return Refuse("nothing reads queue '", queue, "'");
  }
  for (const auto& [queue, capacity] : spec.queue_capacities) {
    LARDER_RETURN_IF_ERROR(CheckName("queue", queue));
    if (!readers.contains(queue)) return Refuse("nothing uses queue '", queue, "'");
    LARDER_RETURN_IF_ERROR(
        CheckRange(absl::StrCat("the capacity of '", queue, "'"), capacity, 1, kMaxCount));
  }
  return CheckNoCycle(spec, writers);
}

}  // namespace larder::sched
