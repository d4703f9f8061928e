// Which generations of a namespace take each other's place, and which were rolled back.
//
// Readers take the pinned generation, or else the newest, among those that suit them. Generations
// of one owner that could suit one reader are called rivals. A generation replaces its rivals, and
// also the rows without weights that its owner would otherwise read. The rules below keep readers
// from losing changes that they had, and from getting back changes that were rolled back:
//
// 1. A pin rolls back the later rivals that were there when it was set.
// 2. A new generation lists the rolled-back ones that it replaces, and does not carry, in the note
//    "store.rolled_back". They stay rolled back once the pin is gone, for as long as the newest
//    generation that replaces them lists them.
// 3. A child may leave out only those later rivals that were rolled back (parent_choice.h).
// 4. Dropping, pinning and unpinning are refused where they would bring rolled-back changes back as
//    a side effect. Pinning the generation that has those changes is the way to ask for them.
// 5. A pin holds only the readers of its rivals, so it is refused while other readers would keep
//    what it is meant to roll back.

#ifndef LARDER_PS_STORE_GENERATIONS_LINEAGE_H_
#define LARDER_PS_STORE_GENERATIONS_LINEAGE_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ps/store/generation.h"
#include "ps/store/generations/catalog.h"

namespace larder::ps {

// Whether both belong to the same weights, or both to none.
bool HaveSameOwner(const GenerationSpec& a, const GenerationSpec& b);

// Whether they have the same owner, and one of them has all the tables of the other.
bool AreRivals(const GenerationSpec& a, const GenerationSpec& b);

// Whether it belongs to weights that may read rows without weights while they have none of their
// own.
bool OwnerMayShareRows(const GenerationSpec& spec);

// A view of a listing, which must outlive it and the pointers that it gives. Its messages lack the
// store's URI. Thread-safe.
class Lineage {
 public:
  explicit Lineage(const Listing& listing);

  // Those that are listed, oldest first.
  const std::vector<const Generation*>& published() const { return published_; }

  // Null if no published generation is a rival.
  const Generation* NewestRivalOf(const GenerationSpec& spec) const;

  // The pinned generation, if it keeps readers from this later one. Otherwise null.
  const Generation* PinBefore(const Generation& generation) const;

  bool IsRolledBack(const Generation& generation) const;

  // Whether `later` is `earlier` or descends from it. If the generations between them were erased,
  // the answer is yes for the same weights and tables, unless the manifests rule it out.
  bool Carries(const Generation& later, const Generation& earlier) const;

  // Sets the notes of a generation that is about to be written.
  void AddNotes(Generation& generation) const;

  // FailedPrecondition, saying how to go on, if rule 4 or 5 forbids the change.
  absl::Status CheckCanDrop(const Generation& generation) const;
  absl::Status CheckCanPin(const Generation& generation) const;
  absl::Status CheckCanUnpin() const;

 private:
  bool IsRivalOfPin(const GenerationSpec& spec) const;
  // Whether rule 2 holds for it.
  bool StaysRolledBack(const Generation& generation) const;
  // The listed generations of other weights that keep their readers from a rollback to this one.
  std::vector<const Generation*> BeyondReachOf(const Generation& pin) const;

  const Listing& listing_;
  const Generation* const pin_;  // Null if there is none.
  std::vector<const Generation*> published_;
};

// "default/2, default/3". A long list is cut short.
std::string NamesOf(const std::vector<const Generation*>& generations);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_LINEAGE_H_
