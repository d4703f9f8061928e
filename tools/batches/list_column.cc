#include "tools/batches/list_column.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "tools/formats/text.h"

namespace larder {

namespace {

bool IsDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

}  // namespace

void ListColumn::Parse(std::string_view cell, NestedList& list) {
  const Doubt doubt = may_be_single_ ? DoubtAbout(Trimmed(cell)) : Doubt::kNone;
  if (doubt != Doubt::kNone && assumed_ == ListSeparator::kNone) assumed_ = LikelySeparator();
  needs_proof_ |= doubt == Doubt::kGrave;
  if (doubt != Doubt::kNone && assumed_ == ListSeparator::kOther) {
    list.Clear();
    list.Open();
    list.Add(cell);
    list.Close();
  } else if (const ListSeparator separator = ParseList(cell, kind_, list); doubt == Doubt::kNone) {
    saw_commas_ |= separator == ListSeparator::kComma;
    saw_others_ |= separator == ListSeparator::kOther;
  }
  if (assumed_ != ListSeparator::kNone &&
      (assumed_ == ListSeparator::kComma ? saw_others_ : saw_commas_)) {
    list.Spoil(
        "leaves open whether this column's commas separate items or lie within numbers; put every "
        "list in brackets");
  }
}

ListColumn::Doubt ListColumn::DoubtAbout(std::string_view cell) const {
  const size_t comma = cell.find(',');
  if (comma == cell.npos) return Doubt::kNone;
  const std::string_view whole = absl::StripPrefix(cell.substr(0, comma), "-");
  const std::string_view fraction = cell.substr(comma + 1);
  if (!IsDigits(whole)) return Doubt::kNone;
  if (kind_ == ItemKind::kFloat) {
    if (!IsDigits(fraction.substr(0, fraction.find_first_of("eE"))) ||
        fraction.find_first_of(",;| ") != fraction.npos)
      return Doubt::kNone;
    return usual_ == UsualMark::kEither ? Doubt::kGrave : Doubt::kSlight;
  }
  if (!IsDigits(fraction)) return Doubt::kNone;
  if (whole.size() <= 3 && whole[0] != '0' && fraction.size() == 3)
    return fraction[0] == '0' ? Doubt::kGrave : Doubt::kSlight;
  if (fraction.find_first_not_of('0') != fraction.npos) return Doubt::kNone;
  return usual_ == UsualMark::kComma ? Doubt::kGrave : Doubt::kSlight;
}

ListSeparator ListColumn::LikelySeparator() const {
  if (saw_commas_ || saw_others_)
    return saw_commas_ ? ListSeparator::kComma : ListSeparator::kOther;
  return kind_ == ItemKind::kFloat && usual_ != UsualMark::kPoint ? ListSeparator::kOther
                                                                  : ListSeparator::kComma;
}

}  // namespace larder
