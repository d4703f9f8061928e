#include "flow/model/tables/row_origin.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/history.h"

namespace larder {
namespace {

// Returns why the generation does not suit the model, or "" if it does.
absl::StatusOr<std::string> WhyUnsuitable(const RowOrigin& origin, const ps::Generation& generation,
                                          Ownership& ownership) {
  LARDER_ASSIGN_OR_RETURN(const Ownership::Verdict verdict, ownership.Of(generation));
  if (verdict == Ownership::Verdict::kOtherWeights) return "belongs to other weights";
  if (verdict == Ownership::Verdict::kSimilarWeights)
    return "belongs to weights that differ in places";
  if (verdict == Ownership::Verdict::kUnowned && origin.has_own_tables)
    return "was imported without a model, so only a table with an alias can use it";
  // A model that is using a generation of its own never switches to an unowned generation.
  if (verdict == Ownership::Verdict::kUnowned &&
      (origin.own_rows_only || !origin.generation.spec.fingerprint.empty()))
    return "belongs to no weights, and the model takes only rows of its own";
  for (const std::string& table : origin.tables) {
    if (!generation.spec.PositionOf(table)) return absl::StrCat("has no table '", table, "'");
  }
  return generation.published ? "" : "is unfinished";
}

absl::Status NoneSuits(const RowOrigin& origin, absl::Span<const ps::Generation> generations,
                       Ownership& ownership) {
  std::string hint;
  if (!generations.empty()) {
    LARDER_ASSIGN_OR_RETURN(const std::string why,
                            WhyUnsuitable(origin, generations.back(), ownership));
    hint = absl::StrCat(" (", generations.back().name(), " ", why, ")");
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> all, origin.store->List());
  for (const ps::Generation& other : all) {
    if (other.spec.store_namespace == origin.store_namespace || !other.damage.ok()) continue;
    if (WhyUnsuitable(origin, other, ownership).value_or("unreadable").empty())
      hint = absl::StrCat(" (", other.name(), " is in another namespace)");
  }
  return absl::NotFoundError(absl::StrCat(
      origin.store->uri(), ": no generation in namespace '", origin.store_namespace, "' ",
      origin.has_own_tables ? "belongs to these weights" : "suits the model's placeholders", hint,
      "; import the model's tables, or name a generation"));
}

// Warns of each pinned or newer generation that was skipped although it has some of the model's
// tables and does not belong to other weights. Such a generation was probably meant for this model.
void WarnOfPassedOver(const RowOrigin& origin, absl::Span<const ps::Generation> generations,
                      const ps::Generation& chosen, Ownership& ownership) {
  for (const ps::Generation& each : std::views::reverse(generations)) {
    const auto has = [&](const std::string& table) {
      return each.spec.PositionOf(table).has_value();
    };
    const bool outranks = !chosen.pinned && (each.pinned || each.number > chosen.number);
    if (!outranks || !each.published || each.number <= origin.warned_up_to ||
        std::ranges::none_of(origin.tables, has)) {
      continue;
    }
    const auto verdict = ownership.Of(each).value_or(Ownership::Verdict::kOtherWeights);
    const auto lacking = std::ranges::find_if_not(origin.tables, has);
    const bool is_own = verdict == Ownership::Verdict::kOwn;
    if (!is_own && verdict != Ownership::Verdict::kUnowned) continue;
    if (lacking == origin.tables.end() && is_own == !chosen.spec.fingerprint.empty()) continue;
    origin.warn(absl::StrCat(origin.Describe(each), " is passed over, because it ",
                             lacking != origin.tables.end()
                                 ? absl::StrCat("has no table '", *lacking, "'")
                                 : "belongs to no weights, and the model has rows of its own"));
    origin.warned_up_to = each.number;
  }
}

const ps::Generation* BestOf(absl::Span<const ps::Generation* const> newest_first,
                             absl::Span<const ps::GenerationId> preferred) {
  const auto best = std::ranges::max_element(newest_first, {}, [&](const ps::Generation* each) {
    return std::pair(std::ranges::count(preferred, each->id()), each->pinned);
  });
  return best == newest_first.end() ? nullptr : *best;
}

}  // namespace

absl::StatusOr<ps::Generation> RowOrigin::Choose(Ownership& ownership) const {
  if (!preferred.empty()) {
    LARDER_ASSIGN_OR_RETURN(const auto kept, ps::DroppedButKept(*store, store_namespace));
    for (const ps::Generation& each : kept) {
      if (std::ranges::count(preferred, each.id()) == 0) continue;
      if (named == each.number) return each;
      if (named != 0) continue;
      LARDER_ASSIGN_OR_RETURN(const std::string reason, WhyUnsuitable(*this, each, ownership));
      if (reason.empty()) return each;
    }
  }
  if (named != 0) return store->Get(store_namespace, named);
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> generations,
                          store->List(store_namespace));
  for (const ps::Generation& each : generations) ownership.Recognize(each);
  // Both lists are newest first. An unowned generation is chosen only if the model has none of its
  // own.
  std::vector<const ps::Generation*> own;
  std::vector<const ps::Generation*> unowned;
  const ps::Generation* damaged = nullptr;
  for (const ps::Generation& each : std::views::reverse(generations)) {
    if (!each.damage.ok() && (damaged == nullptr || each.pinned)) damaged = &each;
    if (!each.damage.ok() || !each.published) continue;
    LARDER_ASSIGN_OR_RETURN(const std::string reason, WhyUnsuitable(*this, each, ownership));
    if (reason.empty()) (each.spec.fingerprint.empty() ? unowned : own).push_back(&each);
  }
  const ps::Generation* best = BestOf(own.empty() ? unowned : own, preferred);
  if (damaged != nullptr &&
      (best == nullptr || damaged->pinned || (!best->pinned && damaged->number > best->number)))
    return Annotate(damaged->damage, Describe(*damaged));
  if (best == nullptr) return NoneSuits(*this, generations, ownership);
  if (warn) WarnOfPassedOver(*this, generations, *best, ownership);
  return *best;
}

absl::Status RowOrigin::CheckNotDropped() const {
  const absl::StatusOr<ps::Generation> now = store->Get(store_namespace, generation.number);
  const bool replaced = now.ok() && now->damage.ok() && now->stamp != generation.stamp;
  if (!replaced && !absl::IsNotFound(now.status())) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(Describe(generation), " was dropped"));
}

std::string RowOrigin::Describe(const ps::Generation& which) const {
  return absl::StrCat(store->uri(), ": generation ", which.name());
}

}  // namespace larder
