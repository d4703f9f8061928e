// Parses the lists in one column of a text file, where a cell such as "12,0" is ambiguous: it may
// be one number with a decimal comma, or a list of two numbers.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_LIST_COLUMN_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_LIST_COLUMN_H_

#include <cstdint>
#include <string_view>

#include "flow/io/formats/nested_list.h"
#include "flow/io/formats/number_text.h"

namespace larder {

// Reads all of the column's ambiguous cells in the same way, and checks that reading against the
// separators in the column's unambiguous cells. Not thread-safe.
class ListColumn {
 public:
  ListColumn() = default;
  // `may_be_single` says whether a row may have just one item. If it may not, no cell is ambiguous.
  ListColumn(ItemKind kind, UsualMark usual, bool may_be_single)
      : kind_(kind), usual_(usual), may_be_single_(may_be_single && kind != ItemKind::kString) {}

  // Parses as ParseList does, and also sets the list's fault if the column's cells contradict each
  // other.
  void Parse(std::string_view cell, NestedList& list);

  // Whether the reading of ambiguous cells is a guess that no other cell has confirmed. Compare
  // NumberParser::is_unsure.
  bool is_unsure() const { return needs_proof_ && !saw_commas_ && !saw_others_; }

 private:
  enum class Ambiguity : uint8_t { kNone, kSlight, kSerious };

  Ambiguity AmbiguityOf(std::string_view text) const;
  ListSeparator LikelySeparator(bool bracketed) const;

  ItemKind kind_ = ItemKind::kInteger;
  UsualMark usual_ = UsualMark::kPoint;
  bool may_be_single_ = false;
  // The separators that unambiguous cells have had between their items.
  bool saw_commas_ = false;
  bool saw_others_ = false;
  ListSeparator assumed_ = ListSeparator::kNone;
  bool needs_proof_ = false;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_LIST_COLUMN_H_
