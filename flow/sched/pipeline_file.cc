#include "flow/sched/pipeline_file.h"

#include <chrono>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "flow/links.h"
#include "flow/sched/pipeline.pb.h"
#include "flow/text_format.h"

namespace larder::sched {
namespace {

constexpr int kVersion = 1;

std::vector<Port> PortsOf(const google::protobuf::RepeatedPtrField<file::Port>& ports) {
  std::vector<Port> converted;
  for (const file::Port& port : ports) {
    converted.push_back({port.queue(), {port.tensors().begin(), port.tensors().end()}});
  }
  return converted;
}

absl::StatusOr<StageSettings> SettingsOf(const file::Stage& stage, StageSettings settings) {
  using std::chrono::microseconds;
  using std::chrono::milliseconds;
  const file::Alignment& alignment = stage.alignment();
  if (alignment.has_max_groups()) settings.alignment.max_groups = alignment.max_groups();
  if (alignment.has_timeout_ms()) settings.alignment.timeout = milliseconds(alignment.timeout_ms());
  settings.alignment.drop = alignment.drop();
  const file::Batching& batching = stage.batching();
  if (batching.has_max_rows()) settings.batching.max_rows = batching.max_rows();
  if (batching.has_max_delay_us())
    settings.batching.max_delay = microseconds(batching.max_delay_us());
  if (stage.has_rest_ms()) settings.rest = milliseconds(stage.rest_ms());
  if (!file::Scheduling_IsValid(stage.scheduling())) {
    return absl::InvalidArgumentError("scheduling must be DYNAMIC, ROUND_ROBIN or UNREPORTED");
  }
  settings.scheduling = stage.scheduling() == file::DYNAMIC       ? Scheduling::kDynamic
                        : stage.scheduling() == file::ROUND_ROBIN ? Scheduling::kRoundRobin
                                                                  : Scheduling::kUnreported;
  return settings;
}

// Turns a relative path in the file's text into the path to open.
using Locate = absl::FunctionRef<absl::StatusOr<std::string>(const std::string&)>;

absl::StatusOr<PipelineSpec> Parse(std::string_view text, Locate locate,
                                   const PipelineDefaults& defaults) {
  file::Pipeline parsed;
  LARDER_RETURN_IF_ERROR(ParseTextFormat(text, kVersion, parsed));
  const auto resolve = [&](const std::string& path) -> absl::StatusOr<std::string> {
    if (path.empty() || path.starts_with('/')) return path;
    return locate(path);
  };
  PipelineSpec spec = {.request = PortsOf(parsed.request()),
                       .response = PortsOf(parsed.response()),
                       .max_in_flight = parsed.has_max_in_flight() ? parsed.max_in_flight()
                                                                   : defaults.max_in_flight};
  if (parsed.has_queue_capacity()) spec.queue_capacity = parsed.queue_capacity();
  for (const file::Queue& queue : parsed.queue()) {
    if (spec.queue_capacities.emplace(queue.name(), queue.capacity()).second) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("queue '", absl::CHexEscape(queue.name()), "' is described twice"));
  }
  const StageSettings usual = {.batching = defaults.batching};
  for (const file::Stage& stage : parsed.stage()) {
    LARDER_ASSIGN_OR_RETURN(const StageSettings settings, SettingsOf(stage, usual));
    LARDER_ASSIGN_OR_RETURN(std::string model, resolve(stage.model()));
    LARDER_ASSIGN_OR_RETURN(std::string loader, resolve(stage.loader()));
    spec.stages.push_back({.name = stage.name(),
                           .model = std::move(model),
                           .loader = std::move(loader),
                           .options = {stage.options().begin(), stage.options().end()},
                           .devices = {stage.device().begin(), stage.device().end()},
                           .replicas = stage.has_replicas() ? stage.replicas() : defaults.replicas,
                           .settings = settings,
                           .inputs = PortsOf(stage.input()),
                           .outputs = PortsOf(stage.output())});
  }
  return spec;
}

// Makes sure that a path has a slash, because dlopen searches the library path for a bare name.
std::filesystem::path WithFolder(const std::filesystem::path& path) {
  return path.has_parent_path() ? path : "." / path;
}

}  // namespace

absl::StatusOr<PipelineSpec> ParsePipeline(std::string_view text, const std::string& folder,
                                           const PipelineDefaults& defaults) {
  const std::filesystem::path start = folder.empty() ? "." : folder;
  return Parse(text, [&](const std::string& name) { return (start / name).string(); }, defaults);
}

absl::StatusOr<PipelineSpec> ReadPipelineFile(const std::string& path,
                                              const PipelineDefaults& defaults) {
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadTextFormatFile(path));
  const auto locate = [&](const std::string& name) {
    return OnlyFileBeside(WithFolder(path), name);
  };
  absl::StatusOr<PipelineSpec> spec = Parse(text, locate, defaults);
  if (!spec.ok()) return Annotate(spec.status(), path);
  LARDER_RETURN_IF_ERROR(CheckLinksStillLeadTo(file));
  return spec;
}

}  // namespace larder::sched
