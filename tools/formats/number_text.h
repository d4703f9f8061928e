// Numbers in text files.

#ifndef LARDER_TOOLS_FORMATS_NUMBER_TEXT_H_
#define LARDER_TOOLS_FORMATS_NUMBER_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "device/dtype.h"

namespace larder {

// Reads the numbers of one file, which use either a decimal point or a decimal comma throughout.
// Integers never pass through floating point. Allocates rarely.
class NumberParser {
 public:
  // `comma_is_usual` says that the file comes from where `1,234` is a fraction and `1.000` may be
  // a thousand, as a file with semicolons between its cells does.
  explicit NumberParser(bool comma_is_usual) : comma_is_usual_(comma_is_usual) {}

  // Stores the number in `element` and returns nothing, or returns the rest of a sentence that
  // starts with the text: "is not a number". `type` is not kString.
  std::string_view Parse(std::string_view text, DType type, void* element);

  // A shortcut for the commonest spellings and types. If it returns false, Parse has the answer.
  bool ParsePlain(std::string_view text, DType type, void* element) const;

  // As Parse for kInt64, but an integer from 2^63 to 2^64 - 1 is stored too, bit for bit.
  std::string_view ParseKey(std::string_view text, void* element);

  // Whether every comma so far, as in `1,234`, could as well have separated thousands. If that is
  // still so at the end of the file, the numbers cannot be trusted.
  bool commas_are_ambiguous() const { return mark_ == Mark::kPerhapsComma; }

 private:
  enum class Mark : uint8_t { kUnknown, kPoint, kPerhapsComma, kComma };

  std::string_view Respelled(std::string_view text);
  std::string_view ParseFloat(DType type, void* element);
  std::string_view ParseInteger(std::string_view text, DType type, void* element) const;

  bool comma_is_usual_;
  Mark mark_ = Mark::kUnknown;
  std::string respelled_;
};

// Appends the shortest text that reads back as the same element. `type` is not kString.
void AppendNumber(DType type, const void* element, std::string& out);

}  // namespace larder

#endif  // LARDER_TOOLS_FORMATS_NUMBER_TEXT_H_
