// The rules for rollbacks: which generations of a namespace replace each other, and which
// generations were rolled back.
//
// A reader uses the pinned generation, or else the newest, among the generations that suit it. A
// generation's *owner* is the model weights that it belongs to (see "Ownership" in
// docs/concepts.md). Two generations are *rivals* if they have the same owner and one has all the
// tables of the other, so that a reader could use either. A generation *replaces* its rivals, and
// also the unowned generations that its owner would otherwise read. The rules below keep readers
// from losing changes that they had, and from getting back changes that were rolled back:
//
// 1. A pin rolls back the later rivals that existed when the pin was set.
// 2. A new generation's manifest has a note, "store.rolled_back", which lists the rolled-back
//    generations that the new generation replaces and does not descend from. A listed generation
//    stays rolled back after the pin is gone, for as long as its newest replacement lists it.
// 3. An update may build on a parent that has later rivals only if those rivals were rolled back
//    (see parent_choice.h).
// 4. Dropping, pinning and unpinning are refused if they would restore rolled-back changes as a
//    side effect. To restore such changes on purpose, pin the generation that has them.
// 5. A pin affects only the readers of the pinned generation's rivals. Pinning is therefore refused
//    while other readers would keep the changes that the pin is meant to roll back.

#ifndef LARDER_PS_STORE_GENERATIONS_LINEAGE_H_
#define LARDER_PS_STORE_GENERATIONS_LINEAGE_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ps/store/generation.h"
#include "ps/store/generations/catalog.h"

namespace larder::ps {

// Whether both belong to the same weights, or both are unowned.
bool HaveSameOwner(const GenerationSpec& a, const GenerationSpec& b);

// Whether they have the same owner, and one of them has all the tables of the other.
bool AreRivals(const GenerationSpec& a, const GenerationSpec& b);

// Whether `spec` has an owner that may read unowned generations while it has no generation of its
// own.
bool OwnerMayShareRows(const GenerationSpec& spec);

// Applies the rules to a listing. The listing must outlive the Lineage and the pointers that the
// Lineage returns. Error messages lack the store's URI. Thread-safe.
class Lineage {
 public:
  explicit Lineage(const NamespaceListing& listing);

  // The published generations that were not dropped, oldest first.
  const std::vector<const Generation*>& published() const { return published_; }

  // Null if no published generation is a rival.
  const Generation* NewestRivalOf(const GenerationSpec& spec) const;

  // The pinned generation, if it hides the later `generation` from readers. Otherwise null.
  const Generation* PinBefore(const Generation& generation) const;

  bool IsRolledBack(const Generation& generation) const;

  // Whether `later` is `earlier` or descends from it. If the generations between them were erased,
  // the answer is yes for the same weights and tables, unless the manifests rule it out.
  bool DescendsFrom(const Generation& later, const Generation& earlier) const;

  // Sets the note of rule 2 in a generation that is about to be written.
  void AddNotes(Generation& generation) const;

  // FailedPrecondition, saying how to go on, if rule 4 or 5 forbids the change.
  absl::Status CheckCanDrop(const Generation& generation) const;
  absl::Status CheckCanPin(const Generation& generation) const;
  absl::Status CheckCanUnpin() const;

 private:
  bool IsRivalOfPin(const GenerationSpec& spec) const;
  // Whether rule 2 keeps the generation rolled back.
  bool StaysRolledBack(const Generation& generation) const;
  // The later generations of other weights whose readers would escape a rollback to `pin`.
  std::vector<const Generation*> EscapingRollbackTo(const Generation& pin) const;

  const NamespaceListing& listing_;
  const Generation* const pin_;  // Null if there is none.
  std::vector<const Generation*> published_;
};

// "default/2, default/3". A long list is cut short.
std::string NamesOf(const std::vector<const Generation*>& generations);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_LINEAGE_H_
