#include "flow/io/batches/text/list_column.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "flow/io/formats/text.h"

namespace larder {

namespace {

bool IsOneNumberWithComma(std::string_view text) {
  constexpr size_t kLongestNumber = 40;
  return text.size() <= kLongestNumber && absl::StrContains(text, ',') && IsNumber(text);
}

// Matches "1,05" and "2,000". These must be single numbers, since nobody writes a list item as 05
// or 000.
bool HasLeadingZeroAfterComma(std::string_view text) {
  for (size_t at = text.find(",0"); at != text.npos; at = text.find(",0", at + 1)) {
    if (at + 2 < text.size() && absl::ascii_isdigit(text[at + 2])) return true;
  }
  return false;
}

}  // namespace

void ListColumn::Parse(std::string_view cell, NestedList& list) {
  std::string_view number = Trimmed(cell);
  const bool bracketed = kind_ == ItemKind::kFloat && StripBrackets(number);
  const Ambiguity ambiguity = may_be_single_ ? AmbiguityOf(number) : Ambiguity::kNone;
  if (ambiguity != Ambiguity::kNone) {
    saw_others_ |= kind_ == ItemKind::kFloat && HasLeadingZeroAfterComma(number);
    if (assumed_ == ListSeparator::kNone) assumed_ = LikelySeparator(bracketed);
    needs_proof_ |= ambiguity == Ambiguity::kSerious && !bracketed;
  }
  if (ambiguity != Ambiguity::kNone && assumed_ == ListSeparator::kOther) {
    list.Clear();
    list.Open();
    list.Add(number);
    list.Close();
  } else if (const ListSeparator separator = ParseList(cell, kind_, list);
             ambiguity == Ambiguity::kNone) {
    saw_commas_ |= separator == ListSeparator::kComma;
    saw_others_ |= separator == ListSeparator::kOther;
  }
  if (assumed_ != ListSeparator::kNone &&
      (assumed_ == ListSeparator::kComma ? saw_others_ : saw_commas_)) {
    list.SetFault(
        "leaves open whether this column's commas separate items or lie within numbers; write "
        "decimal points, and a space after each comma");
  }
}

ListColumn::Ambiguity ListColumn::AmbiguityOf(std::string_view text) const {
  if (!IsOneNumberWithComma(text)) return Ambiguity::kNone;
  const std::string_view last = text.substr(text.rfind(',') + 1);
  if (last.size() == 3 || absl::StrContains(text, '.')) return Ambiguity::kSerious;
  if (kind_ == ItemKind::kInteger && last.find_first_not_of('0') != last.npos)
    return Ambiguity::kNone;
  // A file with commas between its cells almost always uses decimal points.
  return usual_ == UsualMark::kPoint ? Ambiguity::kSlight : Ambiguity::kSerious;
}

ListSeparator ListColumn::LikelySeparator(bool bracketed) const {
  if (saw_commas_ || saw_others_)
    return saw_commas_ ? ListSeparator::kComma : ListSeparator::kOther;
  return kind_ == ItemKind::kFloat && usual_ != UsualMark::kPoint && !bracketed
             ? ListSeparator::kOther
             : ListSeparator::kComma;
}

}  // namespace larder
