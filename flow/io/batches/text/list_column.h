// The lists of one column, in which "12,0" may be one number or two.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_LIST_COLUMN_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_LIST_COLUMN_H_

#include <cstdint>
#include <string_view>

#include "flow/io/formats/nested_list.h"
#include "flow/io/formats/number_text.h"

namespace larder {

// Gives all such cells the same reading, and holds it against the column's other lists. Not
// thread-safe.
class ListColumn {
 public:
  ListColumn() = default;
  // Without `may_be_single`, no row has just one item, and so no cell is in doubt.
  ListColumn(ItemKind kind, UsualMark usual, bool may_be_single)
      : kind_(kind), usual_(usual), may_be_single_(may_be_single && kind != ItemKind::kString) {}

  // As ParseList. The list is spoilt if the column's cells contradict each other.
  void Parse(std::string_view cell, NestedList& list);

  // Whether the reading is a guess that no other cell has confirmed, as NumberParser::is_unsure.
  bool is_unsure() const { return needs_proof_ && !saw_commas_ && !saw_others_; }

 private:
  enum class Doubt : uint8_t { kNone, kSlight, kGrave };

  Doubt DoubtAbout(std::string_view text) const;
  ListSeparator LikelySeparator(bool bracketed) const;

  ItemKind kind_ = ItemKind::kInteger;
  UsualMark usual_ = UsualMark::kPoint;
  bool may_be_single_ = false;
  // What cells that were not in doubt have shown to stand between items.
  bool saw_commas_ = false;
  bool saw_others_ = false;
  ListSeparator assumed_ = ListSeparator::kNone;
  bool needs_proof_ = false;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_LIST_COLUMN_H_
