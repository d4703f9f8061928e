#include "flow/model/train/plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "base/status.h"
#include "flow/graph/onnx/structure_digest.h"
#include "flow/model/ownership.h"
#include "flow/model/train/cached_training.h"
#include "flow/model/train/parameters.h"
#include "flow/model/train/selection.h"
#include "flow/program/describe.h"

namespace larder::train {
namespace {

// Notes what the compiler made of a weight.
void Reconcile(const Plan& plan, WeightReport& weight) {
  const auto table = std::ranges::find(plan.tables, weight.name, &BaseTable::name);
  if (table != plan.tables.end()) {
    weight.sparse = !table->read_whole;
    weight.padding_row = table->padding_row;
    if (table->trains) return;
  }
  const graph::TrainingPrograms& programs = plan.programs;
  if (!weight.trains() || std::ranges::count(programs.ports.dense(), weight.name,
                                             &graph::TrainingPorts::Dense::name) > 0) {
    return;
  }
  weight.frozen_because =
      std::ranges::count(programs.step.guards(), weight.name, &program::Guard::weight) > 0
          ? "its value steers compilation"
          : "it does not affect the score";
}

absl::Status CheckChoiceHolds(const std::vector<WeightReport>& weights,
                              const std::set<std::string>& named) {
  for (const WeightReport& weight : weights) {
    if (weight.trains() || !named.contains(weight.name)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("weight '", weight.name, "' cannot be trained: ", weight.frozen_because));
  }
  if (std::ranges::any_of(weights, &WeightReport::trains)) return absl::OkStatus();
  return absl::InvalidArgumentError("there is no weight to train");
}

// Checkpoints store it, so a change to it orphans them.
absl::StatusOr<std::string> IdentityOf(const graph::OnnxModel& model, const Engine& engine,
                                       const LoadOptions& load, const BaseTables& bases) {
  const graph::StructureDigest structure = graph::DigestStructure(model);
  LARDER_ASSIGN_OR_RETURN(const std::string weights,
                          RememberedDigestOf(model, engine.options(), load));
  Sha256 hash;
  hash.Update(structure.operators.view()).Update(structure.inputs.view()).Update(weights);
  if (bases.generation.has_value()) {
    // The model's own rows are the same rows wherever they come from.
    const auto& notes = bases.generation->spec.notes;
    const auto digest = notes.find(kDigestNote);
    if (load.generation != 0 || digest == notes.end() || digest->second != weights)
      hash.Update(absl::StrCat(bases.generation->stamp));
  }
  return hash.Digest().Hex();
}

Signature SignatureOf(const graph::TrainingPrograms& programs) {
  Signature signature = program::SignatureOf(programs.forward);
  signature.inputs.resize(signature.inputs.size() - 1 - programs.ports.dense_size());
  signature.outputs.resize(1);
  return signature;
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Engine& engine, SourceModel& source,
                              const TrainerOptions& options, LoadReport& report) {
  Plan plan;
  LARDER_ASSIGN_OR_RETURN(plan.weights, FindParameters(source));
  LARDER_ASSIGN_OR_RETURN(const std::set<std::string> named,
                          Select(options.trainable, plan.weights));
  graph::WeightNames trainable;
  for (WeightReport& weight : plan.weights) {
    if (!source.stored().contains(weight.name)) weight.frozen_because = "a constant inside a node";
    if (weight.trains()) trainable.insert(weight.name);
  }
  LARDER_ASSIGN_OR_RETURN(plan.programs, CachedCompileTraining(engine, source.model(), options.loss,
                                                               trainable, options.load, report));
  LARDER_ASSIGN_OR_RETURN(BaseTables bases, OpenBaseTables(engine, source, plan.programs,
                                                           options.load, options.padding_rows));
  plan.tables = bases.tables;
  for (WeightReport& weight : plan.weights) Reconcile(plan, weight);
  LARDER_RETURN_IF_ERROR(CheckChoiceHolds(plan.weights, named));
  plan.signature = SignatureOf(plan.programs);
  LARDER_ASSIGN_OR_RETURN(plan.identity,
                          IdentityOf(source.original(), engine, options.load, bases));
  return plan;
}

}  // namespace larder::train
