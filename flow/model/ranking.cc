#include "flow/model/ranking.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>

#include "base/status.h"
#include "flow/program/row_runs.h"
#include "flow/program/sizes.h"
#include "flow/program/work.h"
#include "flow/tensors.h"

namespace larder {
namespace {

// Each program has its own copy of the dense weights.
constexpr int64_t kMostPrograms = 3;
// Batches whose fields repeat by chance can then cause only so many compilations.
constexpr size_t kMostRejections = 16;
// A program is kept if runs of at most this many rows cost no more than this share of the usual
// work.
constexpr int64_t kLongRun = 512;
constexpr double kLargestShareOfWork = 0.9;

std::optional<int64_t> ShortestRunThatPays(const program::Program& usual,
                                           const program::Program& specialized) {
  const double usual_per_row = program::EstimateWork(usual, kLongRun) / kLongRun;
  for (int64_t rows = program::kShortestRun; rows <= kLongRun; rows *= 2) {
    const double per_row = program::EstimateWork(specialized, rows) / static_cast<double>(rows);
    if (per_row <= kLargestShareOfWork * usual_per_row) return rows;
  }
  return std::nullopt;
}

bool Accepts(const Runnable& runnable, absl::Span<const Tensor> inputs) {
  return CheckInputs(runnable.signature(), inputs).ok() &&
         !program::FindMisfit(runnable.first_program(), inputs).has_value();
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> RankedBatch::Run(const program::RunControl& control) const {
  std::vector<std::vector<Tensor>> results;
  for (const Part& part : parts) {
    program::RunControl own = control;
    own.first_row += part.first_row;
    absl::StatusOr<std::vector<Tensor>> outputs = runnable->Run(part.inputs, own);
    if (const std::optional<int64_t> row = BlamedRow(outputs.status()))
      return BlameRow(outputs.status(), part.first_row + *row);
    LARDER_ASSIGN_OR_RETURN(results.emplace_back(), std::move(outputs));
  }
  if (results.size() == 1) return std::move(results.front());
  std::vector<const std::vector<Tensor>*> each;
  for (const std::vector<Tensor>& outputs : results) each.push_back(&outputs);
  return JoinRequests({.inputs = runnable->signature().outputs}, each);
}

void RankedBatch::Prefetch() const {
  for (const Part& part : parts) runnable->Prefetch(part.inputs);
}

bool RankingPrograms::Pattern::IsPartOf(const Pattern& other) const {
  return has_one_row == other.has_one_row &&
         std::ranges::equal(fields, other.fields, std::less_equal<bool>());
}

RankingPrograms::Pattern RankingPrograms::Pattern::CommonPartWith(const Pattern& other) const {
  Pattern common = other;
  for (size_t i = 0; i < fields.size(); ++i)
    common.fields[i] = fields[i] && other.fields[i] && has_one_row == other.has_one_row;
  return common;
}

int64_t RankingPrograms::Pattern::size() const { return std::ranges::count(fields, true); }

RankingPrograms::RankingPrograms(const Variants& variants, const Runnable& usual,
                                 const Signature& signature, InputForm form)
    : variants_(variants), usual_(usual), signature_(signature), form_(std::move(form)) {
  for (const program::Field& field : usual.first_program().fields()) {
    const auto input = static_cast<int>(field.input());
    const auto uses_input = [&](const BagSpec& bag) {
      return bag.offsets == input || bag.values == input;
    };
    if (variants.spare_copies() > 0 && signature.inputs[input].row_axis.value_or(0) == 0 &&
        std::ranges::none_of(signature.bags, uses_input)) {
      fields_.push_back(field);
    }
  }
  const auto rows_come_first = [](const TensorSpec& spec) {
    return !spec.row_axis.has_value() || (spec.row_axis == 0 && !spec.axes[0].size.has_value());
  };
  splits_ = signature.splittable_rows && signature.bags.empty() &&
            std::ranges::all_of(signature.inputs, rows_come_first);
}

std::optional<RankedBatch> RankingPrograms::Rank(absl::Span<const Tensor> inputs, Purpose purpose) {
  if (inputs.size() != form_.size()) return std::nullopt;
  int64_t rows = 0;
  bool has_one_row = false;
  for (const program::Field& field : fields_) {
    const Shape& shape = inputs[field.input()].shape();
    if (shape.empty()) return std::nullopt;
    if (signature_.inputs[field.input()].row_axis.has_value()) rows = std::max(rows, shape[0]);
    has_one_row |= shape[0] == 1;
  }
  if (rows < program::kShortestRun) return std::nullopt;
  return has_one_row ? RankWithOneRow(inputs, purpose) : RankRuns(inputs, rows, purpose);
}

std::optional<RankedBatch> RankingPrograms::RankWithOneRow(absl::Span<const Tensor> inputs,
                                                           Purpose purpose) {
  if (!CheckInputs(signature_, inputs).ok()) return std::nullopt;
  Pattern pattern{.has_one_row = true};
  for (const program::Field& field : fields_)
    pattern.fields.push_back(inputs[field.input()].shape()[0] == 1);
  const std::shared_ptr<const Specialized> specialized = ProgramFor(pattern, purpose);
  if (specialized == nullptr || !Accepts(*specialized->runnable, inputs)) return std::nullopt;
  return RankedBatch{specialized->runnable, {PartOf(inputs, *specialized, 0, std::nullopt)}};
}

std::optional<RankedBatch> RankingPrograms::RankRuns(absl::Span<const Tensor> inputs, int64_t rows,
                                                     Purpose purpose) {
  const std::optional<program::RowRuns> runs =
      program::FindRowRuns(fields_, inputs, rows, splits_ ? rows : 1);
  if (!runs.has_value() || !Accepts(usual_, inputs)) return std::nullopt;
  const std::shared_ptr<const Specialized> specialized =
      ProgramFor({.fields = runs->repeated}, purpose);
  if (specialized == nullptr) return std::nullopt;
  RankedBatch batch{specialized->runnable};
  const std::vector<int64_t>& starts = runs->starts;
  if (starts.size() == 1) {
    batch.parts.push_back(PartOf(inputs, *specialized, 0, std::nullopt));
    return batch;
  }
  // An input that all rows share is not cut, even if it happens to have runs as well.
  const auto is_shared = [&](int input) { return !signature_.inputs[input].row_axis.has_value(); };
  if (rows < specialized->shortest_run * std::ssize(starts) ||
      CommonRows(signature_, inputs) != rows ||
      std::ranges::any_of(specialized->first_rows, is_shared)) {
    return std::nullopt;
  }
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t end = i + 1 < starts.size() ? starts[i + 1] : rows;
    batch.parts.push_back(PartOf(inputs, *specialized, starts[i], end));
    // The compiler's assumptions about lengths are broken, if at all, by a length of 1.
    if (end == starts[i] + 1 && !Accepts(*batch.runnable, batch.parts.back().inputs))
      return std::nullopt;
  }
  return batch;
}

// Without an `end`, the part is the whole batch.
RankedBatch::Part RankingPrograms::PartOf(absl::Span<const Tensor> inputs,
                                          const Specialized& specialized, int64_t begin,
                                          std::optional<int64_t> end) const {
  RankedBatch::Part part{.first_row = begin};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_cut = end.has_value() && signature_.inputs[i].row_axis.has_value();
    part.inputs.push_back(is_cut ? inputs[i].Rows(begin, *end) : inputs[i]);
  }
  std::vector<Tensor> first_rows;
  for (const int input : specialized.first_rows)
    first_rows.push_back(part.inputs[input].Rows(0, 1));
  part.inputs.insert(part.inputs.begin(), first_rows.begin(), first_rows.end());
  return part;
}

std::shared_ptr<const RankingPrograms::Specialized> RankingPrograms::ProgramFor(
    const Pattern& pattern, Purpose purpose) {
  Choice choice = Choose(pattern);
  if (!choice.wanted.has_value() || purpose == Purpose::kPrefetch) return choice.ready;
  const std::scoped_lock compiling(compile_mutex_);
  for (choice = Choose(pattern); choice.wanted.has_value(); choice = Choose(pattern)) {
    // If the program cannot be made, the usual one gives the same answers, or the reason.
    std::shared_ptr<const Specialized> made = Specialize(*choice.wanted).value_or(nullptr);
    const std::scoped_lock lock(mutex_);
    if (made == nullptr) {
      rejected_.push_back(*choice.wanted);
    } else {
      kept_.resize(std::max(kept_.size(), choice.place + 1));
      kept_[choice.place] = std::move(made);
    }
  }
  return choice.ready;
}

// While there is room, each pattern gets its own program. After that a batch makes do with the
// program for a part of its pattern. If there is none, one program gives way to the program for
// what its pattern has in common with the batch's. Patterns only shrink, so compiling comes to an
// end.
RankingPrograms::Choice RankingPrograms::Choose(const Pattern& pattern) {
  const std::scoped_lock lock(mutex_);
  const auto closeness = [&](const std::shared_ptr<const Specialized>& kept) {
    return std::pair(kept->pattern.IsPartOf(pattern), kept->pattern.CommonPartWith(pattern).size());
  };
  const auto closest = std::ranges::max_element(kept_, {}, closeness);
  Choice choice;
  if (closest != kept_.end() && (*closest)->pattern.IsPartOf(pattern)) choice.ready = *closest;
  if (choice.ready != nullptr && choice.ready->pattern == pattern) return choice;
  const bool has_room = std::ssize(kept_) < std::min(kMostPrograms, variants_.spare_copies());
  if (!has_room && choice.ready != nullptr) return choice;

  const Pattern wanted = has_room ? pattern : (*closest)->pattern.CommonPartWith(pattern);
  const auto covers = [&](const Pattern& rejected) { return wanted.IsPartOf(rejected); };
  if (wanted.size() > 0 && rejected_.size() < kMostRejections &&
      std::ranges::none_of(rejected_, covers)) {
    choice.wanted = wanted;
    choice.place = has_room ? kept_.size() : closest - kept_.begin();
  }
  return choice;
}

// Returns null if the program would save too little.
absl::StatusOr<std::shared_ptr<const RankingPrograms::Specialized>> RankingPrograms::Specialize(
    const Pattern& pattern) const {
  Specialized specialized{.pattern = pattern};
  InputForm form = form_;
  std::vector<program::Field> repeated;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (!pattern.fields[i]) continue;
    const auto input = static_cast<int>(fields_[i].input());
    if (pattern.has_one_row) {
      form[input].axes[0] = {.size = 1};
      continue;
    }
    repeated.push_back(fields_[i]);
    if (std::ranges::count(specialized.first_rows, input) == 0)
      specialized.first_rows.push_back(input);
  }
  LARDER_ASSIGN_OR_RETURN(Compiled compiled, variants_.CompileUncached(form, repeated));
  const std::optional<int64_t> shortest_run =
      ShortestRunThatPays(usual_.first_program(), compiled.program);
  if (compiled.plan.has_value() || !shortest_run.has_value()) return nullptr;
  specialized.shortest_run = *shortest_run;
  LARDER_ASSIGN_OR_RETURN(specialized.runnable, variants_.MakeRunnable(std::move(compiled)));
  return std::make_shared<const Specialized>(std::move(specialized));
}

}  // namespace larder
