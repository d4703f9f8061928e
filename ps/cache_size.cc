#include "ps/cache_size.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"

namespace larder {

absl::StatusOr<CacheSize> CacheSize::Parse(std::string_view text) {
  if (text == "auto") return CacheSize();
  if (text.ends_with('%')) {
    double percent = 0;
    if (absl::SimpleAtod(text.substr(0, text.size() - 1), &percent) && std::isfinite(percent) &&
        percent >= 0) {
      return Percent(percent);
    }
  } else if (const absl::StatusOr<int64_t> bytes = ParseByteSize(text); bytes.ok()) {
    return Bytes(*bytes);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "'", absl::CHexEscape(text), "' is not a cache size such as 512MiB, 2G, 10% or auto"));
}

std::optional<int64_t> CacheSize::Resolve(int64_t table_bytes) const {
  if (kind_ == Kind::kAuto) return {};
  // Low enough for two budgets to be added.
  constexpr int64_t kMaxBytes = int64_t{1} << 61;
  if (kind_ == Kind::kBytes) return std::min(bytes_, kMaxBytes);
  return static_cast<int64_t>(
      std::min<long double>(static_cast<long double>(table_bytes) * percent_ / 100, kMaxBytes));
}

std::string CacheSize::ToString() const {
  if (kind_ == Kind::kAuto) return "auto";
  if (kind_ == Kind::kBytes) return absl::StrCat(bytes_);
  std::array<char, 32> digits;
  return std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), percent_).ptr) +
         "%";
}

bool AbslParseFlag(std::string_view text, CacheSize* size, std::string* error) {
  const absl::StatusOr<CacheSize> parsed = CacheSize::Parse(text);
  if (parsed.ok()) {
    *size = *parsed;
  } else {
    *error = parsed.status().message();
  }
  return parsed.ok();
}

std::string AbslUnparseFlag(const CacheSize& size) { return size.ToString(); }

}  // namespace larder
