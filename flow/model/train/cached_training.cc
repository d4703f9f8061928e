#include "flow/model/train/cached_training.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cache/compile/compile_cache.h"
#include "flow/graph/compile.h"
#include "flow/model/compile/cached_compile.h"

namespace larder::train {

absl::StatusOr<graph::TrainingPrograms> CachedCompileTraining(
    const Engine& engine, const graph::OnnxModel& model, absl::Span<const Task> tasks,
    const graph::WeightNames& trainable, const LoadOptions& options, LoadReport& report) {
  const graph::Target target = engine.target();
  CompileKey key =
      CompileKeyOf(model, target, absl::StrCat("training optimize=", options.optimize));
  key.AddString("gradient build", GradientBuild());
  for (const Task& task : tasks) {
    key.AddBytes("tasks", absl::StrCat(static_cast<int>(task.loss), " ", task.name.size(), " ",
                                       task.name, task.output));
  }
  for (const std::string& name : trainable) key.AddBytes("trainable weights", name);

  graph::TrainingPrograms programs;
  const auto compile = [&]() -> absl::StatusOr<Sections> {
    LARDER_ASSIGN_OR_RETURN(
        programs, graph::CompileTraining(model, tasks, trainable, target, options.optimize));
    return Sections{{"step", programs.step.SerializeAsString()},
                    {"forward", programs.forward.SerializeAsString()},
                    {"ports", programs.ports.SerializeAsString()}};
  };
  const auto accept = [&](const Sections& sections) {
    const auto parse = [&](const char* name, auto& message) {
      return sections.contains(name) && message.ParseFromString(sections.at(name));
    };
    if (!parse("step", programs.step) || !parse("forward", programs.forward) ||
        !parse("ports", programs.ports)) {
      return absl::DataLossError("the entry holds no training programs");
    }
    if (programs.ports.tasks_size() != std::ssize(tasks))
      return absl::DataLossError("the entry has other tasks");
    LARDER_RETURN_IF_ERROR(graph::VerifyTraining(programs));
    return graph::CheckGuards(programs.step, model);
  };
  const std::string label = "training " + model.files.front()->path();
  LARDER_RETURN_IF_ERROR(AcceptOrCompile(engine, key, label, accept, compile, options, report));
  return programs;
}

}  // namespace larder::train
