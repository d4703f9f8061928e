#include "flow/io/formats/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <optional>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/short_decimal.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

constexpr std::string_view kNotANumber = "is not a number";
constexpr std::string_view kOutOfRange = "is out of range";
constexpr std::string_view kMixedMarks =
    "has another decimal mark than earlier numbers; write one mark, and no thousands separators";
constexpr std::string_view kTooLate =
    "shows that an earlier number had a thousands separator or another decimal mark; write one "
    "mark, and no thousands separators";
constexpr std::string_view kMayGroup = "may have a thousands separator; write only its digits";

// Like from_chars, but all of `text` must be the number.
template <typename T>
std::errc ParseWhole(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

// Out of line, so that the short paths need few registers.
template <typename T>
[[gnu::noinline]] bool ParseInto(std::string_view text, void* element) {
  T value;
  if (ParseWhole(text, value) != std::errc()) return false;
  std::memcpy(element, &value, sizeof(T));
  return true;
}

template <typename T>
bool ParseIntegerInto(std::string_view text, void* element) {
  uint64_t digits = 0;
  if (!ParseShortInteger(text, digits)) return ParseInto<T>(text, element);
  const auto value = static_cast<T>(digits);
  std::memcpy(element, &value, sizeof(T));
  return true;
}

bool ParseFloatInto(std::string_view text, void* element) {
  float value = 0;
  if (!ParseShortFloat(text, value)) return ParseInto<float>(text, element);
  std::memcpy(element, &value, sizeof value);
  return true;
}

std::string_view WithoutPlus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// The parts of "-12.50e3".
struct Decimal {
  static std::optional<Decimal> Parse(std::string_view text) {
    Decimal parts;
    parts.negative = absl::ConsumePrefix(&text, "-");
    parts.whole = TakeDigits(text);
    if (text.starts_with('.') || text.starts_with(',')) {
      parts.mark = text[0];
      text.remove_prefix(1);
      parts.fraction = TakeDigits(text);
    }
    if (parts.whole.empty() && parts.fraction.empty()) return std::nullopt;
    if (text.empty()) return parts;
    if (absl::ascii_tolower(text[0]) != 'e' ||
        ParseWhole(WithoutPlus(text.substr(1)), parts.exponent.emplace()) != std::errc()) {
      return std::nullopt;
    }
    return parts;
  }

  bool MarkCouldSeparateThousands() const {
    return !exponent.has_value() && fraction.size() == 3 && !whole.empty() && whole.size() <= 3 &&
           whole[0] != '0';
  }

  bool negative = false;
  std::string_view whole;
  char mark = '\0';
  std::string_view fraction;
  std::optional<int16_t> exponent;
};

// Computes the integer that `parts` spells, applying the exponent digit by digit so that nothing is
// rounded. Returns an empty string, or the reason why there is no such integer.
std::string_view WholeMagnitude(const Decimal& parts, uint64_t& magnitude) {
  const int64_t exponent = parts.exponent.value_or(0);
  const int64_t implied_zeros = exponent - std::ssize(parts.fraction);
  int64_t digits_before_mark = std::ssize(parts.whole) + exponent;
  magnitude = 0;
  for (const std::string_view digits : {parts.whole, parts.fraction}) {
    for (const char digit : digits) {
      if (digits_before_mark-- <= 0) {
        if (digit != '0') return "is not a whole number";
      } else if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
                 __builtin_add_overflow(magnitude, digit - '0', &magnitude)) {
        return kOutOfRange;
      }
    }
  }
  // R writes 100000 as 1e+05. Programs that round keep at least six digits.
  for (int64_t i = 0; i < implied_zeros && magnitude != 0; ++i) {
    if (magnitude >= 100'000) return "has lost its last digits to the exponent; write it in full";
    magnitude *= 10;
  }
  if ((parts.mark != '\0' || parts.exponent.has_value()) && magnitude >= uint64_t{1} << 53) {
    return "is written as a float so large that it may have been rounded; write it as an integer";
  }
  return "";
}

std::string_view ParseInteger(std::string_view text, DType type, void* element) {
  const std::optional<Decimal> parts = Decimal::Parse(text);
  if (!parts.has_value()) return kNotANumber;
  uint64_t magnitude = 0;
  if (const std::string_view cause = WholeMagnitude(*parts, magnitude); !cause.empty()) {
    return cause;
  }
  const Number value = magnitude;
  return StoreNumber(parts->negative ? -value : value, type, element) ? "" : kOutOfRange;
}

// If `text` starts with a number such as "1,234,567", with `separator` in place of the commas,
// removes that number from `text` and appends its digits to `digits`.
bool TakeGroupedDigits(std::string_view& text, std::string_view separator, std::string& digits) {
  std::string_view rest = text;
  const std::string_view first = TakeDigits(rest);
  if (first.empty() || first.size() > 3 || first[0] == '0' || !rest.starts_with(separator)) {
    return false;
  }
  std::string all(first);
  while (absl::ConsumePrefix(&rest, separator)) {
    const std::string_view group = TakeDigits(rest);
    if (group.size() != 3) return false;
    all += group;
  }
  // A comma or a point is certainly a thousands separator only if it occurs twice, or if the other
  // of the two marks follows it.
  const bool once = all.size() == first.size() + 3;
  if (once && separator == "," && !rest.starts_with('.')) return false;
  if (once && separator == "." && !rest.starts_with(',')) return false;
  digits += all;
  text = rest;
  return true;
}

template <typename T>
void AppendShortest(T value, std::string& out) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

}  // namespace

bool NumberParser::ParsePlain(std::string_view text, DType type, void* element) const {
  if (type == DType::kInt64) return ParseIntegerInto<int64_t>(text, element);
  if (type == DType::kInt32) return ParseIntegerInto<int32_t>(text, element);
  return type == DType::kFloat32 &&
         (mark_ == '.' || (saw_bare_float_ && text.find('.') == std::string_view::npos)) &&
         ParseFloatInto(text, element);
}

std::string_view NumberParser::Parse(std::string_view text, DType type, void* element) {
  if (ParsePlain(text, type, element)) return "";
  const bool is_integer = !IsFloatingPoint(type);
  if (const std::string_view cause = Respell(WithoutPlus(Trimmed(text))); !cause.empty())
    return cause;
  if (respelled_.empty()) return "is empty, and Larder fills in no missing value";
  if (type == DType::kBool && absl::EqualsIgnoreCase(respelled_, "true")) respelled_ = "1";
  if (type == DType::kBool && absl::EqualsIgnoreCase(respelled_, "false")) respelled_ = "0";
  if (const std::string_view cause = ReadMark(is_integer); !cause.empty()) return cause;
  return is_integer ? ParseInteger(respelled_, type, element) : ParseFloat(type, element);
}

std::string_view NumberParser::ParseKey(std::string_view text, void* element) {
  const std::string_view cause = Parse(text, DType::kInt64, element);
  return cause == kOutOfRange ? Parse(text, DType::kUint64, element) : cause;
}

std::string_view NumberParser::CheckId(std::string_view text, DType type, const void* element) {
  const Number stored = LoadNumber(type, element);
  if (!std::isfinite(stored) || std::abs(stored) < FirstInexactInteger(type)) return "";
  int64_t id = 0;
  if (Parse(text, DType::kInt64, &id).empty() && id == stored) return "";
  return "is an id, which the input's type would round to another; export the model with integer "
         "inputs for its ids";
}

// Sets `respelled_` to `text` with an ASCII minus sign in place of U+2212, and without any
// thousands separators that are unambiguous.
std::string_view NumberParser::Respell(std::string_view text) {
  const bool negative = absl::ConsumePrefix(&text, "-") || absl::ConsumePrefix(&text, "\u2212");
  respelled_ = negative ? "-" : "";
  std::string_view cause;
  // The last two are the apostrophe and the no-break space of Windows' code pages.
  for (const std::string_view separator :
       {",", ".", "'", "\u2019", "\u00A0", "\u202F", "\x92", "\xA0"}) {
    if (!TakeGroupedDigits(text, separator, respelled_)) continue;
    if (separator == "," || separator == ".") {
      groups_thousands_ = true;
      cause = ConfirmMark(separator == "," ? '.' : ',');
    }
    break;
  }
  respelled_ += text;
  return cause;
}

// Updates what is known of the file's decimal mark from the point or comma in `respelled_`, and
// removes that mark if it separates thousands.
std::string_view NumberParser::ReadMark(bool is_integer) {
  const std::optional<Decimal> parts = Decimal::Parse(respelled_);
  if (!parts.has_value()) {
    std::string digits;
    std::string_view text = absl::StripPrefix(respelled_, "-");
    return TakeGroupedDigits(text, " ", digits)
               ? "is several numbers, or has spaces between thousands; write only its digits"
               : "";
  }
  const char mark = parts->mark;
  saw_bare_float_ |= mark == '\0' && !is_integer;
  if (mark == '\0') return "";
  if (!parts->MarkCouldSeparateThousands()) {
    // An integer written as "7.0" is 7 whichever mark the file's floats use, so it does not fix
    // their mark.
    if (is_integer) integers_mark_ = mark;
    return is_integer ? "" : ConfirmMark(mark);
  }
  if (mark_ == mark) return "";
  if (groups_thousands_ || (is_integer && mark_ != '\0')) {
    std::erase(respelled_, mark);
    return "";
  }
  const bool is_usual = usual_ == (mark == ',' ? UsualMark::kComma : UsualMark::kPoint);
  const bool is_whole = parts->fraction == "000";
  if (is_integer && (mark == ',' || usual_ == UsualMark::kComma || (!is_usual && !is_whole)))
    return kMayGroup;
  if (mark_ != '\0' || (assumed_mark_ != '\0' && assumed_mark_ != mark)) return kMixedMarks;
  assumed_mark_ = mark;
  saw_final_zero_ |= parts->fraction.ends_with('0');
  // A point in a float of a tab-separated file needs no proof: most such files use decimal points,
  // and floats with three decimals are common.
  needs_proof_ |= mark == ',' || (!is_usual && (is_integer || usual_ == UsualMark::kComma));
  return "";
}

void NumberParser::NoteUnreadCell(std::string_view text) {
  const std::optional<Decimal> parts = Decimal::Parse(Trimmed(text));
  needs_proof_ |= parts.has_value() && parts->mark != '\0' && parts->mark != assumed_mark_;
}

std::string_view NumberParser::ConfirmMark(char mark) {
  if (mark_ != '\0' && mark_ != mark) return kMixedMarks;
  if (assumed_mark_ != '\0' && assumed_mark_ != mark) return kTooLate;
  mark_ = mark;
  return "";
}

// Parses the text in `respelled_`.
std::string_view NumberParser::ParseFloat(DType type, void* element) {
  std::ranges::replace(respelled_, ',', '.');
  const std::string_view text = respelled_;
  // Parsing straight to the type avoids rounding twice.
  if (type == DType::kFloat32 && ParseInto<float>(text, element)) return "";
  double value = 0;
  const std::errc error = ParseWhole(text, value);
  if (error == std::errc::invalid_argument) return kNotANumber;
  return error == std::errc() && StoreNumber(value, type, element) ? "" : kOutOfRange;
}

bool IsNumber(std::string_view text) {
  double number = 0;
  return NumberParser(UsualMark::kEither).Parse(text, DType::kFloat64, &number).empty();
}

void AppendNumber(DType type, const void* element, std::string& out) {
  const Number value = LoadNumber(type, element);
  if (type == DType::kFloat64) {
    AppendShortest(static_cast<double>(value), out);
  } else if (IsFloatingPoint(type)) {
    AppendShortest(static_cast<float>(value), out);
  } else if (value < 0) {
    AppendShortest(static_cast<int64_t>(value), out);
  } else {
    AppendShortest(static_cast<uint64_t>(value), out);
  }
}

}  // namespace larder
