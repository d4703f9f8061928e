#include "base/numbers/sizes.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace larder {
namespace {

constexpr int64_t kMaxBytes = int64_t{1} << 62;

std::optional<int64_t> BytesInUnit(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit.front());
  unit.remove_prefix(1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "ib" || unit == "b")) return {};
  int64_t bytes = 1;
  for (size_t i = 0; i <= power; ++i) bytes *= unit == "b" ? 1000 : 1024;
  return bytes;
}

}  // namespace

absl::StatusOr<int64_t> ParseByteSize(std::string_view text) {
  const char* const end = text.data() + text.size();
  long double number = 0;  // Holds every int64_t exactly.
  const auto [unit_start, error] =
      std::from_chars(text.data(), end, number, std::chars_format::fixed);
  const std::optional<int64_t> unit = BytesInUnit(
      absl::AsciiStrToLower(absl::StripLeadingAsciiWhitespace(std::string_view(unit_start, end))));
  if (error != std::errc() || !absl::ascii_isdigit(text.front()) || !unit.has_value()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", absl::CHexEscape(text), "' is not a size such as 4096, 512MiB or 2G"));
  }
  if (unit == 1 && number != std::floor(number)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size '", absl::CHexEscape(text), "' needs a unit"));
  }
  if (number * *unit > kMaxBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size '", absl::CHexEscape(text), "' is too large"));
  }
  return std::llround(number * *unit);
}

std::string FormatByteSize(int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double number = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; number >= 1023.95 && unit + 1 < kUnits.size(); ++unit) number /= 1024;
  return absl::StrCat(absl::StripSuffix(absl::StrFormat("%.1f", number), ".0"), " ", kUnits[unit]);
}

}  // namespace larder
