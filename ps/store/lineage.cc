#include "ps/store/lineage.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace larder::ps {
namespace {

constexpr char kPinNote[] = "store.pin";
constexpr char kRolledBackNote[] = "store.rolled_back";

bool HasAllTablesOf(const GenerationSpec& a, const GenerationSpec& b) {
  // The tables are nearly always in the same order, which is quicker to compare.
  return std::ranges::equal(a.tables, b.tables, {}, &TableSchema::name, &TableSchema::name) ||
         std::ranges::all_of(b.tables, [&](const TableSchema& table) {
           return a.PositionOf(table.name).has_value();
         });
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
  return HaveSameOwner(a, b) && !a.tables.empty() && !b.tables.empty() &&
         (HasAllTablesOf(a, b) || HasAllTablesOf(b, a));
}

Lineage::Lineage(const Listing& listing)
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
  const Generation* const pin = PinBefore(generation);
  if (pin != nullptr && generation.spec.Note(kPinNote) != absl::StrCat(pin->number)) return true;
  const Generation* const newest = NewestRivalOf(generation.spec);
  return newest != nullptr && ListsAsRolledBack(*newest, generation);
}

bool Lineage::Carries(const Generation& later, const Generation& earlier) const {
  for (const Generation* at = &later; at->id() != earlier.id();) {
    // The generations beneath an update are its ancestors too, and outlast those between them.
    GenerationId ancestor = {at->parent, at->parent_stamp};
    for (const GenerationId id : std::views::reverse(at->beneath)) {
      if (id.number >= earlier.number) ancestor = id;
    }
    if (ancestor.number <= earlier.number) return ancestor == earlier.id();
    const Generation* const kept = listing_.Kept(ancestor);
    if (kept == nullptr) return HaveSameTables(*at, earlier) && !ListsAsRolledBack(*at, earlier);
    at = kept;
  }
  return true;
}

void Lineage::AddNotes(Generation& generation) const {
  auto& notes = generation.spec.notes;
  notes.erase(kPinNote);
  notes.erase(kRolledBackNote);
  if (IsRivalOfPin(generation.spec)) notes[kPinNote] = absl::StrCat(pin_->number);
  std::vector<int64_t> numbers;
  for (const Generation* each : published_) {
    if (AreRivals(each->spec, generation.spec) && MayBeRolledBack(*each) &&
        !Carries(generation, *each)) {
      numbers.push_back(each->number);
    }
  }
  if (!numbers.empty()) notes[kRolledBackNote] = absl::StrJoin(numbers, ",");
}

absl::Status Lineage::CheckCanDrop(const Generation& generation) const {
  if (!generation.published || generation.pinned) return absl::OkStatus();
  // Readers take the newest of its other rivals, at once or when the pin is gone.
  for (const Generation* each : std::views::reverse(published_)) {
    if (each->number == generation.number || !AreRivals(each->spec, generation.spec)) continue;
    if (each == pin_ || !ListsAsRolledBack(generation, *each)) break;
    return absl::FailedPreconditionError(
        absl::StrCat("without it the newest would be ", each->name(),
                     ", which was rolled back; drop that first, or pin it to take its rows"));
  }
  return absl::OkStatus();
}

absl::Status Lineage::CheckCanPin(const Generation& generation) const {
  if (pin_ == nullptr || IsRivalOfPin(generation.spec)) return absl::OkStatus();
  const Generation* const newest = NewestRivalOf(pin_->spec);
  if (newest == nullptr || newest == pin_) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("a namespace has one pin, and without it the readers of ", pin_->name(),
                   " would move to ", newest->name(), "; unpin that first"));
}

absl::Status Lineage::CheckCanUnpin() const {
  const Generation* const newest = pin_ == nullptr ? nullptr : NewestRivalOf(pin_->spec);
  if (newest == nullptr) return absl::OkStatus();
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
