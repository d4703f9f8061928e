#include "flow/io/formats/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <system_error>
#include <type_traits>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

constexpr std::string_view kNotANumber = "is not a number";
constexpr std::string_view kOutOfRange = "is out of range";

// Like from_chars, but all of `text` must be the number.
template <typename T>
std::errc ParseWhole(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

template <typename T>
bool ParseInto(std::string_view text, void* element) {
  return ParseWhole(text, *static_cast<T*>(element)) == std::errc();
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// If `text` starts with a number such as "1,234,567", with `separator` in place of the commas,
// removes that number from `text` and returns its digits.
std::string TakeGroups(std::string_view& text, std::string_view separator) {
  std::string_view rest = text;
  std::string digits(TakeDigits(rest));
  if (digits.empty() || digits.size() > 3 || digits[0] == '0' || !rest.starts_with(separator))
    return "";
  while (absl::ConsumePrefix(&rest, separator)) {
    const std::string_view group = TakeDigits(rest);
    if (group.size() != 3) return "";
    digits += group;
  }
  if (!rest.empty() && rest[0] != '.' && rest[0] != ',') return "";
  text = rest;
  return digits;
}

// Sets `plain` to the number as from_chars reads it, with a point and without thousands separators.
std::string_view Respell(const NumberParser& parser, std::string_view text, std::string& plain) {
  if (absl::ConsumePrefix(&text, "-") || absl::ConsumePrefix(&text, "\u2212")) {
    plain = "-";
  } else if (!text.starts_with("+-")) {
    absl::ConsumePrefix(&text, "+");
  }
  for (const std::string_view separator : {",", ".", "'", "\u2019", "\u00A0", "\u202F"}) {
    std::string_view rest = text;
    const std::string digits = separator[0] == parser.decimal ? "" : TakeGroups(rest, separator);
    if (digits.empty()) continue;
    const bool is_only_mark = rest.empty() && digits.size() <= 6 && parser.decimal == '\0';
    if (is_only_mark && separator == "." && parser.trusts_point) break;
    if (is_only_mark && (separator == "." || separator == ",")) return NumberParser::kTwoReadings;
    plain += digits;
    text = rest;
    break;
  }
  if (parser.decimal != '\0' && absl::StrContains(text, parser.decimal == '.' ? ',' : '.'))
    return "is not a number with the decimal mark that --decimal names";
  plain += text;
  std::ranges::replace(plain, ',', '.');
  return "";
}

// Checks an integer that is written with a decimal mark or an exponent.
std::string_view CheckWrittenAsFloat(std::string_view text, double value) {
  if (value != std::trunc(value)) return "is not a whole number";
  const size_t e = std::min(text.find_first_of("eE"), text.size());
  const size_t point = text.find('.');
  int exponent = 0;
  ParseWhole(absl::StripPrefix(text.substr(std::min(e + 1, text.size())), "+"), exponent);
  // R writes 100000 as 1e+05. Programs that round keep at least six digits.
  if (exponent > static_cast<int>(point < e ? e - point - 1 : 0) && std::abs(value) >= 1e6)
    return "has lost its last digits to the exponent; write it in full";
  if (std::abs(value) < FirstInexactInteger(DType::kFloat64)) return "";
  return "is written as a float so large that it may have been rounded; write it as an integer";
}

std::string_view ParseRespelled(std::string_view text, DType type, void* element) {
  // Parsing straight to the type avoids rounding twice.
  if (type == DType::kFloat32 && ParseInto<float>(text, element)) return "";
  const auto store = [&](Number value) {
    return StoreNumber(value, type, element) ? "" : kOutOfRange;
  };
  if (!IsFloatingPoint(type)) {
    uint64_t magnitude = 0;
    const std::errc error = ParseWhole(absl::StripPrefix(text, "-"), magnitude);
    if (error == std::errc()) return store(text[0] == '-' ? -Number(magnitude) : Number(magnitude));
    if (error == std::errc::result_out_of_range) return kOutOfRange;
  }
  double value = 0;
  const std::errc error = ParseWhole(text, value);
  if (error != std::errc()) return error == std::errc::invalid_argument ? kNotANumber : kOutOfRange;
  if (IsFloatingPoint(type)) return store(value);
  const std::string_view fault =
      std::isfinite(value) ? CheckWrittenAsFloat(text, value) : kNotANumber;
  return fault.empty() ? store(value) : fault;
}

template <typename T>
void AppendShortest(T value, std::string& out) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

}  // namespace

[[gnu::flatten]] size_t NumberParser::ParsePlain(absl::Span<const std::string_view> texts,
                                                 DType type, void* elements) const {
  const auto parse_as = [&]<typename T>(T* values) {
    size_t count = 0;
    for (const std::string_view text : texts) {
      const bool may_group = std::is_floating_point_v<T> && !trusts_point && text.size() > 4 &&
                             text[text.size() - 4] == '.';
      if (may_group || !ParseInto<T>(text, values + count)) break;
      ++count;
    }
    return count;
  };
  if (type == DType::kInt64) return parse_as(static_cast<int64_t*>(elements));
  if (type == DType::kInt32) return parse_as(static_cast<int32_t*>(elements));
  return type == DType::kFloat32 && decimal != ',' ? parse_as(static_cast<float*>(elements)) : 0;
}

std::string_view NumberParser::Parse(std::string_view text, DType type, void* element) const {
  if (ParsePlain({&text, 1}, type, element) == 1) return "";
  text = Trimmed(text);
  if (type == DType::kBool && absl::EqualsIgnoreCase(text, "true")) text = "1";
  if (type == DType::kBool && absl::EqualsIgnoreCase(text, "false")) text = "0";
  std::string plain;
  const std::string_view fault = Respell(*this, text, plain);
  return fault.empty() ? ParseRespelled(plain, type, element) : fault;
}

std::string_view NumberParser::ParseKey(std::string_view text, void* element) const {
  const std::string_view cause = Parse(text, DType::kInt64, element);
  return cause == kOutOfRange ? Parse(text, DType::kUint64, element) : cause;
}

std::string_view NumberParser::CheckId(std::string_view text, DType type,
                                       const void* element) const {
  const Number stored = LoadNumber(type, element);
  if (!std::isfinite(stored) || std::abs(stored) < FirstInexactInteger(type)) return "";
  int64_t id = 0;
  if (Parse(text, DType::kInt64, &id).empty() && id == stored) return "";
  return "is an id, which the input's type would round to another; export the model with integer "
         "inputs for its ids";
}

bool IsNumber(std::string_view text) {
  double number = 0;
  const std::string_view fault = NumberParser().Parse(text, DType::kFloat64, &number);
  return fault.empty() || fault == NumberParser::kTwoReadings;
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
