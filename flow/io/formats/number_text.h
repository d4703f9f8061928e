// Parses and formats the numbers in text files. The parser works out whether a file uses decimal
// points or decimal commas, and refuses numbers that it could misread.

#ifndef LARDER_FLOW_IO_FORMATS_NUMBER_TEXT_H_
#define LARDER_FLOW_IO_FORMATS_NUMBER_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "device/dtype.h"

namespace larder {

// The decimal mark that a file is likely to have, going by what separates its cells.
enum class UsualMark : uint8_t { kPoint, kComma, kEither };

// Reads the numbers of one file, which use either a decimal point or a decimal comma throughout.
// Integers never pass through floating point. Allocates rarely.
class NumberParser {
 public:
  explicit NumberParser(UsualMark usual) : usual_(usual) {}

  // Stores the number in `element` and returns an empty string. On failure, returns the reason as
  // the rest of a sentence whose subject is the text: "is not a number". `type` is not kString.
  std::string_view Parse(std::string_view text, DType type, void* element);

  // A fast path for the commonest spellings and types. If it returns false, call Parse.
  bool ParsePlain(std::string_view text, DType type, void* element) const;

  // As Parse for kInt64, but an integer from 2^63 to 2^64 - 1 is stored too, bit for bit.
  std::string_view ParseKey(std::string_view text, void* element);

  // Checks a floating-point `element` that was parsed from `text`, and that the model will cast to
  // an id. Returns an empty string, or a reason in the style of Parse if rounding has changed the
  // id.
  std::string_view CheckId(std::string_view text, DType type, const void* element);

  // Whether some number has shown the file's decimal mark.
  bool is_settled() const { return mark_ != '\0'; }
  // Whether the parser has read a mark as a decimal mark although, as in `1,234`, it could also
  // separate thousands, and no other number has confirmed that reading.
  bool is_assuming() const {
    return assumed_mark_ != '\0' && mark_ == '\0' && integers_mark_ != assumed_mark_;
  }
  // Whether that assumption is also too risky to accept without confirmation. If this is still true
  // at the end of the file, the numbers cannot be trusted.
  bool is_unsure() const {  // No format writes both `12.500` and `987` for decimals.
    const bool looks_grouped = usual_ != UsualMark::kPoint && saw_final_zero_ && saw_bare_float_;
    return is_assuming() && (needs_proof_ || looks_grouped);
  }

  // Takes evidence from a cell that feeds no input. If the cell is a number with the other mark,
  // the assumed decimal mark needs confirmation.
  void NoteUnreadCell(std::string_view text);

 private:
  std::string_view Respell(std::string_view text);
  std::string_view ReadMark(bool is_integer);
  std::string_view ConfirmMark(char mark);
  std::string_view ParseFloat(DType type, void* element);

  UsualMark usual_;
  char mark_ = '\0';  // The file's decimal mark, once it is certain.
  char assumed_mark_ = '\0';
  char integers_mark_ = '\0';
  bool needs_proof_ = false;
  bool saw_final_zero_ = false;    // A fraction after the assumed mark ended in 0.
  bool saw_bare_float_ = false;    // A float had no decimal mark.
  bool groups_thousands_ = false;  // A point or a comma has separated thousands.
  std::string respelled_;
};

// Whether `text` is one number, in any spelling that NumberParser reads.
bool IsNumber(std::string_view text);

// Appends the shortest text that reads back as the same element. `type` is not kString.
void AppendNumber(DType type, const void* element, std::string& out);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NUMBER_TEXT_H_
