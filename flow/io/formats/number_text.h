// Parses and formats the numbers in text. A number is read by itself, whatever its neighbours are,
// and is refused if it could be read in two ways.

#ifndef LARDER_FLOW_IO_FORMATS_NUMBER_TEXT_H_
#define LARDER_FLOW_IO_FORMATS_NUMBER_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "device/dtype.h"

namespace larder {

// A plain value. The methods store the number in `element` and return an empty string. On failure
// they return the reason, as the rest of a sentence whose subject is the text: "is not a number".
struct NumberParser {
  // The reason for a number such as "1,234" or "1.234".
  static constexpr std::string_view kTwoReadings =
      "may have a decimal mark or a thousands separator; give --decimal=. or --decimal=,";

  // Integers that are written as integers never pass through floating point. `type` is not kString.
  std::string_view Parse(std::string_view text, DType type, void* element) const;

  // A fast path for the commonest spellings and types. Stores the texts' numbers one after another,
  // up to the first that needs Parse, and returns how many it stored.
  size_t ParsePlain(absl::Span<const std::string_view> texts, DType type, void* elements) const;

  // As Parse for kInt64, but an integer from 2^63 to 2^64 - 1 is stored too, bit for bit.
  std::string_view ParseKey(std::string_view text, void* element) const;

  // Checks a floating-point `element` that was parsed from `text`, and that the model will cast to
  // an id. Fails if rounding has changed the id.
  std::string_view CheckId(std::string_view text, DType type, const void* element) const;

  // The decimal mark, if the user has named it. The other mark then separates thousands.
  char decimal = '\0';
  // Otherwise, whether a single point is always a decimal mark.
  bool trusts_point = true;
};

// Whether `text` is one number, with either decimal mark.
bool IsNumber(std::string_view text);

// Appends the shortest text that reads back as the same element. `type` is not kString.
void AppendNumber(DType type, const void* element, std::string& out);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NUMBER_TEXT_H_
