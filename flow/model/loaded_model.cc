#include "flow/model/loaded_model.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "flow/graph/import/quantized_tables.h"
#include "flow/links.h"
#include "flow/model/batch_in_parts.h"
#include "flow/model/compile/cached_compile.h"
#include "flow/model/tables/table_binding.h"
#include "flow/model/tables/tables.h"
#include "flow/model/tables/tied_copies.h"
#include "flow/model/unbudgeted_weights.h"
#include "flow/model/variants.h"
#include "flow/model/weights.h"
#include "flow/program/program_signature.h"

namespace larder {
namespace {

// A model that is ready for its tables to be opened.
struct Prepared {
  graph::OnnxModel model;
  std::unique_ptr<TableBinding> binding;
  Compiled compiled;
};

// `unpacked` names the quantised weights that must stay as the file has them.
absl::StatusOr<Prepared> Prepare(const Engine& engine, const graph::OnnxModel& original,
                                 const LoadOptions& options, LoadReport& report,
                                 const std::set<std::string>& unpacked = {}) {
  graph::OnnxModel model = original;
  graph::PackQuantizedTables(model, unpacked);
  LARDER_ASSIGN_OR_RETURN(
      auto binding,
      TableBinding::Create(engine, model, Ownership(original, engine.options(), options), options));
  binding->ShapePlaceholders(model);
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> doubts, TieCopies(model));
  LARDER_ASSIGN_OR_RETURN(Compiled compiled,
                          CompileUsualForm(engine, model, options, report, binding->KeyedTables()));
  // The fallback would get a packed table as floats, which take up to eight times the memory.
  std::set<std::string> more = unpacked;
  for (const program::Table& table : compiled.program.tables()) {
    if (compiled.plan && !IsStorable(table) && model.weights.at(table.name()).quantized != nullptr)
      more.insert(table.name());
  }
  if (more != unpacked) return Prepare(engine, original, options, report, more);
  for (const std::string& doubt : doubts) engine.Warn(doubt);
  return Prepared{std::move(model), std::move(binding), std::move(compiled)};
}

}  // namespace

// Each member depends on the members above it, so the order matters for destruction.
struct LoadedModel::Shared {
  std::shared_ptr<const Engine> engine;
  graph::OnnxModel model;
  std::unique_ptr<ModelTables> tables;
  std::unique_ptr<Variants> variants;
  std::vector<UnbudgetedWeight> unbudgeted;
  // Two versions may share one .onnx file and differ only in their external data. In that case only
  // these folders show that a symbolic link now leads to another version.
  std::vector<std::string> folders = PathsBeside(model.files.front()->path(), "");
};

absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadedModel::Create(
    std::shared_ptr<const Engine> engine, graph::OnnxModel model, const LoadOptions& options,
    LoadReport& report) {
  LARDER_RETURN_IF_ERROR(ReplaceWeights(options.weights, model));
  LARDER_ASSIGN_OR_RETURN(Prepared prepared, Prepare(*engine, model, options, report));
  auto& [packed, binding, compiled] = prepared;

  auto shared = std::make_shared<Shared>(std::move(engine), std::move(packed));
  LARDER_ASSIGN_OR_RETURN(shared->tables,
                          ModelTables::Open(*shared->engine, compiled.program, std::move(binding),
                                            options.follow_updates));
  shared->unbudgeted = FindUnbudgetedWeights(compiled.program, shared->model);
  WarnOfMemoryBeyondBudget(*shared->engine, compiled.program, shared->unbudgeted);
  shared->variants = std::make_unique<Variants>(*shared->engine, *shared->tables, shared->model,
                                                options, compiled.program);
  LARDER_ASSIGN_OR_RETURN(auto usual,
                          Runnable::Create(*shared->engine, *shared->tables, std::move(compiled),
                                           shared->model, options.optimize));
  return Assemble(shared, std::move(model.inputs), shared->model.inputs, std::move(usual));
}

absl::StatusOr<std::shared_ptr<const Model>> LoadedModel::WithInputs(
    const std::map<std::string, int>& ranks) const {
  InputForm declared = declared_;
  for (const auto& [name, rank] : ranks) {
    const auto optional = std::ranges::find(signature_.optional_inputs, name, &TensorSpec::name);
    if (optional != signature_.optional_inputs.end()) declared.push_back(*optional);
    const auto input = std::ranges::find(declared, name, &TensorSpec::name);
    if (input == declared.end())
      return absl::InvalidArgumentError(absl::StrCat("the model has no input '", name, "'"));
    if (input->any_rank && rank >= 0 && rank <= kMaxRank) SetRank(rank, *input);
    if (input->any_rank || std::ssize(input->axes) != rank) {
      return absl::InvalidArgumentError(absl::StrCat("input '", name, "' is ", input->TypeString(),
                                                     ", and cannot have ", rank, " axes"));
    }
  }
  Variants& variants = *shared_->variants;
  LARDER_ASSIGN_OR_RETURN(const InputForm form,
                          FindUsualForm(declared, shared_->model, [&](const InputForm& each) {
                            return variants.Compile(each).status();
                          }));
  LARDER_ASSIGN_OR_RETURN(auto usual, KeyOf(form) == usual_key_ ? usual_ : variants.Get(form));
  return Assemble(shared_, std::move(declared), form, std::move(usual));
}

std::shared_ptr<const LoadedModel> LoadedModel::Assemble(std::shared_ptr<Shared> shared,
                                                         InputForm declared,
                                                         const InputForm& usual_form,
                                                         std::shared_ptr<const Runnable> usual) {
  auto loaded = std::make_shared<LoadedModel>();
  Signature& signature = loaded->signature_ = usual->signature();
  loaded->row_dependence_ = usual->first_program().row_dependence();
  // If the usual form had to guess a rank or a length, the compiler's proof of independent rows
  // holds only for that guess, and not for the model.
  for (size_t i = 0; i < declared.size(); ++i) {
    TensorSpec& input = signature.inputs[i];
    input.any_rank = declared[i].any_rank;
    if (!input.any_rank) {
      if (std::ranges::equal(declared[i].axes, usual_form[i].axes, {}, &AxisSpec::size,
                             &AxisSpec::size))
        continue;
      input.axes = declared[i].axes;
    }
    signature.independent_rows = signature.splittable_rows = false;
    loaded->row_dependence_ =
        absl::StrCat("the graph's ranks depend on the shape of input '", input.name, "'");
  }
  for (const graph::OptionalInput& optional : shared->model.optional_inputs) {
    if (std::ranges::count(declared, optional.spec.name, &TensorSpec::name) == 0)
      signature.optional_inputs.push_back(optional.spec);
  }
  loaded->usual_form_ = usual_form;
  loaded->usual_key_ = KeyOf(usual_form);
  loaded->declared_ = std::move(declared);
  loaded->shared_ = std::move(shared);
  loaded->usual_ = std::move(usual);
  loaded->ranking_ = std::make_unique<RankingPrograms>(*loaded->shared_->variants, *loaded->usual_,
                                                       signature, usual_form);
  return loaded;
}

std::string LoadedModel::KeyOfOptions(const LoadOptions& options) {
  return absl::StrCat(
      ShapingOptionsOf(options), " ", options.generation, " ", options.follow_updates, " ",
      options.store_namespace, "\n",
      options.config.has_value() ? FormatModelConfig(*options.config) : options.config_path);
}

bool LoadedModel::IsCurrent(const LoadOptions& options) const {
  const std::vector<std::shared_ptr<const File>>& files = shared_->model.files;
  if (!std::ranges::all_of(files, &File::IsCurrent)) return false;
  if (files.size() > 1 && PathsBeside(files.front()->path(), "") != shared_->folders) return false;
  const absl::StatusOr<ModelConfig> config = ConfigFor(*files.front(), options);
  return config.ok() && *config == shared_->tables->config() && shared_->tables->CatchUp();
}

absl::StatusOr<std::vector<Tensor>> LoadedModel::Run(absl::Span<const Tensor> inputs,
                                                     const RunOptions& options) const {
  const auto run_whole = [&](absl::Span<const Tensor> rows, const Call& call) {
    const std::optional<RankedBatch> ranked = ranking_->Rank(rows, RankingPrograms::Purpose::kRun);
    if (!ranked.has_value()) return RunFittingProgram(rows, call);
    return RunBatch([&] { return ranked->Run(call.control); }, call);
  };
  const Call call = {
      .control = {.first_row = options.first_row, .should_stop = &options.should_stop},
      .generations = options.generations};
  MemoryBudget& memory = *shared_->engine->options().work_memory;
  Call modest = call;
  modest.control.max_bytes = LargestPart(memory);
  absl::StatusOr<std::vector<Tensor>> outputs = run_whole(inputs, modest);
  const std::optional<program::MemoryNeed> need = program::RefusedNeed(outputs.status());
  if (!need.has_value()) return outputs;
  const std::optional<BatchInParts> parts = BatchInParts::Plan(signature_, inputs, *need, memory);
  if (!parts.has_value()) return run_whole(inputs, call);
  // One batch spans all the parts, so that they read the same generations.
  const auto run_part = [&](absl::Span<const Tensor> rows, const program::RunControl& control) {
    return run_whole(rows, {.control = control, .has_begun = true});
  };
  outputs = RunBatch([&] { return parts->Run(run_part, call.control); }, call);
  // One row may be too large for a part, and still fit with all the others.
  const bool fits_whole = need->total() <= memory.largest_claim();
  return fits_whole && program::RefusedNeed(outputs.status()) ? run_whole(inputs, call) : outputs;
}

absl::Status LoadedModel::VisitIds(absl::Span<const Tensor> inputs, IdVisitor visit,
                                   const RunOptions& options) const {
  const auto translate = [&](absl::Span<const program::RowRequest> requests) {
    std::vector<TableIds> lookups;
    for (const program::RowRequest& request : requests)
      lookups.push_back(
          {.table = request.table, .ids = request.ids, .padding_id = request.skipped});
    return visit(lookups);
  };
  const program::IdTap tap = {.visit = translate};
  return RunFittingProgram(inputs, {.control = {options.first_row, &tap, &options.should_stop},
                                    .generations = options.generations})
      .status();
}

// The usual program checks the shapes before it does any work, so trying it first costs the common
// case nothing.
absl::StatusOr<std::vector<Tensor>> LoadedModel::RunFittingProgram(absl::Span<const Tensor> inputs,
                                                                   const Call& call) const {
  const auto run = [&](const Runnable& runnable) {
    return RunBatch([&] { return runnable.Run(inputs, call.control); }, call);
  };
  absl::StatusOr<std::vector<Tensor>> outputs = run(*usual_);
  if (!absl::IsInvalidArgument(outputs.status())) return outputs;
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Runnable> variant, VariantFor(inputs));
  return variant == nullptr ? outputs : run(*variant);
}

absl::StatusOr<std::vector<Tensor>> LoadedModel::RunBatch(Scorer score, const Call& call) const {
  if (call.has_begun) return score();
  LARDER_ASSIGN_OR_RETURN(const auto batch, shared_->tables->BeginBatch(call.generations));
  auto outputs = score();
  shared_->engine->WarnOfOverflow();
  return outputs;
}

void LoadedModel::Prefetch(absl::Span<const Tensor> inputs) const {
  if (!shared_->tables->GainFromPrefetch()) return;
  if (const std::optional<RankedBatch> ranked =
          ranking_->Rank(inputs, RankingPrograms::Purpose::kPrefetch)) {
    if (const auto batch = shared_->tables->BeginBatch(nullptr); batch.ok()) ranked->Prefetch();
    return;
  }
  const absl::StatusOr<std::shared_ptr<const Runnable>> variant = VariantFor(inputs);
  const auto batch = shared_->tables->BeginBatch(nullptr);
  if (variant.ok() && batch.ok()) (*variant == nullptr ? usual_ : *variant)->Prefetch(inputs);
}

absl::StatusOr<std::shared_ptr<const Runnable>> LoadedModel::VariantFor(
    absl::Span<const Tensor> inputs) const {
  const auto is_as_declared = [](const TensorSpec& spec, const Tensor& input) {
    return spec.type == input.type() && spec.Admits(input.shape());
  };
  const auto has_rank = [](const TensorSpec& spec, const Tensor& input) {
    return spec.axes.size() == input.shape().size();
  };
  if (!std::ranges::equal(declared_, inputs, is_as_declared)) return nullptr;
  std::optional<program::Misfit> usual_misfit;
  if (std::ranges::equal(signature_.inputs, inputs, has_rank)) {
    usual_misfit = program::FindMisfit(usual_->first_program(), inputs);
    if (!usual_misfit.has_value()) return nullptr;
  }

  InputForm form = declared_;
  for (size_t i = 0; i < form.size(); ++i) {
    if (form[i].any_rank) SetRank(static_cast<int>(inputs[i].shape().size()), form[i]);
  }
  absl::Status failure;
  std::optional<program::Misfit> misfit;
  do {
    misfit = usual_misfit;
    if (KeyOf(form) == usual_key_) continue;
    const absl::StatusOr<std::shared_ptr<const Compiled>> compiled =
        shared_->variants->Compile(form);
    failure = compiled.status();
    misfit.reset();
    if (!compiled.ok()) continue;
    misfit = program::FindMisfit((*compiled)->program, inputs);
    if (!misfit.has_value()) return GetIfRowsStayIndependent(form, (*compiled)->program, inputs);
  } while (NarrowForm(inputs, misfit.has_value() ? &*misfit : nullptr, form));

  // A Squeeze without axes often leaves a graph unable to run a batch of one row. If the rows are
  // independent, that row still has a right answer: the answer that it would get in a larger batch.
  if (signature_.splittable_rows && signature_.squeezes_one_row &&
      absl::IsInvalidArgument(failure) && CommonRows(signature_, inputs) == 1) {
    return shared_->variants->Get(usual_form_, Variants::Assumptions::kIgnored);
  }
  // The graph cannot run these shapes. Prefer the usual program's error, which names the inputs,
  // unless that program refuses them only because of an assumption that it made.
  const bool usual_knows_why = usual_misfit.has_value() && !usual_misfit->breaks_assumption;
  if (failure.ok() || (usual_knows_why && absl::IsInvalidArgument(failure))) return nullptr;
  return Annotate(failure, "for the shapes of these inputs");
}

// Callers merge and split batches if the signature says that the rows are independent. That was
// proved only for the usual program, so a variant must prove it again.
absl::StatusOr<std::shared_ptr<const Runnable>> LoadedModel::GetIfRowsStayIndependent(
    const InputForm& form, const program::Program& program, absl::Span<const Tensor> inputs) const {
  const auto stays_independent = [&] {
    return program.splittable_rows() &&
           std::ranges::equal(program::SignatureOf(program).inputs, signature_.inputs, {},
                              &TensorSpec::row_axis, &TensorSpec::row_axis);
  };
  if (signature_.splittable_rows && CommonRows(signature_, inputs).value_or(0) > 1 &&
      !stays_independent()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the rows are independent for the shapes that the model declares, but not for these: ",
        program.row_dependence()));
  }
  return shared_->variants->Get(form);
}

absl::StatusOr<bool> LoadedModel::Refresh() const { return shared_->tables->Refresh(); }

HotIds LoadedModel::CollectHotIds() const { return shared_->tables->CollectHotIds(); }

int64_t LoadedModel::Warm(const HotIds& ids) const { return shared_->tables->Warm(ids); }

void LoadedModel::WaitUntilWarm() const {
  const Engine& engine = *shared_->engine;
  for (int device = 0; device < engine.group_size(); ++device) engine.rows(device).WaitUntilIdle();
}

std::vector<GenerationReport> LoadedModel::Generations() const {
  return shared_->tables->Generations();
}

std::vector<TableReport> LoadedModel::Tables() const { return shared_->tables->Reports(); }

std::vector<DeviceReport> LoadedModel::Devices() const { return shared_->engine->Devices(); }

std::vector<UnbudgetedWeight> LoadedModel::UnbudgetedWeights() const { return shared_->unbudgeted; }

std::string LoadedModel::DescribeProgram() const {
  std::vector<std::string> group;
  for (const DeviceReport& device : Devices()) group.push_back(device.name);
  return usual_->DescribeProgram(group);
}

}  // namespace larder
