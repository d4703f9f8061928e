#include "ps/store/generations/lineage.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace larder::ps {
namespace {

constexpr char kRolledBackNote[] = "store.rolled_back";

bool HasAllTablesOf(const GenerationSpec& a, const GenerationSpec& b) {
  // The tables are nearly always in the same order, which is quicker to compare.
  return std::ranges::equal(a.tables, b.tables, {}, &TableSchema::name, &TableSchema::name) ||
         std::ranges::all_of(b.tables, [&](const TableSchema& table) {
           return a.PositionOf(table.name).has_value();
         });
}

bool HaveRivalTables(const GenerationSpec& a, const GenerationSpec& b) {
  return !a.tables.empty() && !b.tables.empty() && (HasAllTablesOf(a, b) || HasAllTablesOf(b, a));
}

// Whether `rows` is unowned, and the owner of `own` would read `rows` if `own` did not exist.
bool TakesReadersFrom(const GenerationSpec& own, const GenerationSpec& rows) {
  return rows.fingerprint.empty() && OwnerMayShareRows(own) && HaveRivalTables(own, rows);
}

bool Replaces(const GenerationSpec& a, const GenerationSpec& b) {
  return AreRivals(a, b) || TakesReadersFrom(a, b);
}

bool ListsAsRolledBack(const Generation& generation, const Generation& other) {
  return absl::StrContains(absl::StrCat(",", generation.spec.Note(kRolledBackNote), ","),
                           absl::StrCat(",", other.number, ","));
}

}  // namespace

bool HaveSameOwner(const GenerationSpec& a, const GenerationSpec& b) {
  return a.fingerprint == b.fingerprint && a.Note(kWeightsDigestNote) == b.Note(kWeightsDigestNote);
}

bool AreRivals(const GenerationSpec& a, const GenerationSpec& b) {
  return HaveSameOwner(a, b) && HaveRivalTables(a, b);
}

bool OwnerMayShareRows(const GenerationSpec& spec) {
  return !spec.fingerprint.empty() && spec.Note(kOwnRowsOnlyNote).empty();
}

Lineage::Lineage(const NamespaceListing& listing)
    : listing_(listing), pin_(listing.Listed(listing.index.pinned)) {
  for (const auto& [number, generation] : listing.generations) {
    if (generation->published && listing.Listed(number) != nullptr)
      published_.push_back(generation.get());
  }
}

bool Lineage::IsRivalOfPin(const GenerationSpec& spec) const {
  // A pinned generation that is damaged may have had any owner and any tables.
  return pin_ != nullptr && (!pin_->damage.ok() || AreRivals(pin_->spec, spec));
}

const Generation* Lineage::NewestRivalOf(const GenerationSpec& spec) const {
  for (const Generation* each : std::views::reverse(published_)) {
    if (AreRivals(each->spec, spec)) return each;
  }
  return nullptr;
}

const Generation* Lineage::PinBefore(const Generation& generation) const {
  return IsRivalOfPin(generation.spec) && pin_->number < generation.number ? pin_ : nullptr;
}

bool Lineage::IsRolledBack(const Generation& generation) const {
  if (generation.number == listing_.index.pinned) return false;
  const int64_t last = listing_.index.last_at_pin;
  const bool came_under_pin = last != 0 && generation.number > last;
  return (PinBefore(generation) != nullptr && !came_under_pin) || StaysRolledBack(generation);
}

bool Lineage::StaysRolledBack(const Generation& generation) const {
  for (const Generation* each : std::views::reverse(published_)) {
    if (Replaces(each->spec, generation.spec)) return ListsAsRolledBack(*each, generation);
  }
  return false;
}

bool Lineage::DescendsFrom(const Generation& later, const Generation& earlier) const {
  for (const Generation* at = &later; at->id() != earlier.id();) {
    // The generations beneath an update are its ancestors too, and are kept even after the
    // generations between them are erased.
    GenerationId ancestor = {at->parent, at->parent_stamp};
    for (const GenerationId id : std::views::reverse(at->beneath)) {
      if (id.number >= earlier.number) ancestor = id;
    }
    if (ancestor.number <= earlier.number) return ancestor == earlier.id();
    const Generation* const kept = listing_.Kept(ancestor);
    if (kept == nullptr) {
      return HaveSameOwner(at->spec, earlier.spec) && HaveSameTables(*at, earlier) &&
             !ListsAsRolledBack(*at, earlier);
    }
    at = kept;
  }
  return true;
}

void Lineage::AddNotes(Generation& generation) const {
  auto& notes = generation.spec.notes;
  notes.erase(kRolledBackNote);
  std::vector<int64_t> numbers;
  for (const Generation* each : published_) {
    if (Replaces(generation.spec, each->spec) && IsRolledBack(*each) &&
        !DescendsFrom(generation, *each)) {
      numbers.push_back(each->number);
    }
  }
  if (!numbers.empty()) notes[kRolledBackNote] = absl::StrJoin(numbers, ",");
}

absl::Status Lineage::CheckCanDrop(const Generation& generation) const {
  if (!generation.published || generation.pinned) return absl::OkStatus();
  // After the drop, readers use the newest remaining rival, at once or when the pin is gone. If
  // there is no rival, they use the newest unowned generation.
  const Generation* rival = nullptr;
  const Generation* unowned = nullptr;
  for (const Generation* each : published_) {
    if (each->number != generation.number && AreRivals(each->spec, generation.spec)) rival = each;
    if (TakesReadersFrom(generation.spec, each->spec)) unowned = each;
  }
  const Generation* const next = rival != nullptr ? rival : unowned;
  if (next == nullptr || next == pin_ || !ListsAsRolledBack(generation, *next))
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "without it the newest would be ", next->name(), ", which was rolled back; drop that first",
      CheckCanPin(*next).ok() ? ", or pin it to take its rows" : ""));
}

std::vector<const Generation*> Lineage::EscapingRollbackTo(const Generation& pin) const {
  // A rival that was dropped counts too, since its rows live on in its descendants.
  std::vector<const Generation*> later_rivals;
  for (const auto& [number, each] : listing_.generations) {
    if (number > pin.number && each->published && AreRivals(each->spec, pin.spec))
      later_rivals.push_back(each.get());
  }
  std::vector<const Generation*> escaping;
  for (const Generation* each : published_) {
    if (each->number <= pin.number || HaveSameOwner(each->spec, pin.spec)) continue;
    const auto is_ancestor = [&](const Generation* rival) { return DescendsFrom(*each, *rival); };
    if (TakesReadersFrom(each->spec, pin.spec) || std::ranges::any_of(later_rivals, is_ancestor))
      escaping.push_back(each);
  }
  return escaping;
}

absl::Status Lineage::CheckCanPin(const Generation& generation) const {
  if (const auto escaping = EscapingRollbackTo(generation); !escaping.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the pin would not hold the readers of ", NamesOf(escaping),
                     ", whose rows are later and belong to other weights; drop those first, or "
                     "name the generation in the readers' configs"));
  }
  if (pin_ == nullptr || IsRivalOfPin(generation.spec)) return absl::OkStatus();
  const Generation* const newest = NewestRivalOf(pin_->spec);
  if (newest == nullptr || newest == pin_) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("a namespace has one pin, and without it the readers of ", pin_->name(),
                   " would move to ", newest->name(), "; unpin that first"));
}

absl::Status Lineage::CheckCanUnpin() const {
  const Generation* const newest = pin_ == nullptr ? nullptr : NewestRivalOf(pin_->spec);
  if (newest == nullptr || newest == pin_) return absl::OkStatus();
  if (StaysRolledBack(*newest)) {
    return absl::FailedPreconditionError(absl::StrCat("readers would move to ", newest->name(),
                                                      ", which was rolled back; drop that first"));
  }
  for (const Generation* at = newest; at->parent > pin_->number;) {
    const int64_t parent = at->parent;
    at = listing_.Listed(parent);
    if (at != nullptr) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "readers would move to ", newest->name(), ", which carries the rows of the dropped ",
        listing_.store_namespace, "/", parent, "; drop ", newest->name(),
        " too, or pin it to take those rows all the same"));
  }
  return absl::OkStatus();
}

std::string NamesOf(const std::vector<const Generation*>& generations) {
  constexpr size_t kMaxNames = 8;
  std::vector<std::string> names;
  for (const Generation* each : generations | std::views::take(kMaxNames))
    names.push_back(each->name());
  const size_t rest = generations.size() - names.size();
  return absl::StrJoin(names, ", ") + (rest > 0 ? absl::StrCat(" and ", rest, " more") : "");
}

}  // namespace larder::ps
