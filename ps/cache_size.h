// CacheSize says how much memory a cache may use. It is a plain value, which can be copied freely
// and read from any thread. Only parsing can fail.

#ifndef LARDER_PS_CACHE_SIZE_H_
#define LARDER_PS_CACHE_SIZE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace larder {

// A number of bytes, a percentage of all tables' bytes, or, by default, `auto`. It can be the type
// of an Abseil flag.
class CacheSize {
 public:
  CacheSize() = default;

  // The argument must not be negative.
  static CacheSize Bytes(int64_t bytes) { return {Kind::kBytes, bytes, 0}; }
  static CacheSize Percent(double percent) { return {Kind::kPercent, 0, percent}; }

  // "auto", "10%", or a size as ParseByteSize reads it. InvalidArgument otherwise.
  static absl::StatusOr<CacheSize> Parse(std::string_view text);

  bool is_auto() const { return kind_ == Kind::kAuto; }

  // The size in bytes, or nullopt for `auto`.
  std::optional<int64_t> Resolve(int64_t table_bytes) const;

  // Text that Parse reads back exactly.
  std::string ToString() const;

  friend bool operator==(const CacheSize&, const CacheSize&) = default;

 private:
  enum class Kind : uint8_t { kAuto, kBytes, kPercent };

  CacheSize(Kind kind, int64_t bytes, double percent)
      : kind_(kind), bytes_(bytes), percent_(percent) {}

  Kind kind_ = Kind::kAuto;
  int64_t bytes_ = 0;
  double percent_ = 0;
};

bool AbslParseFlag(std::string_view text, CacheSize* size, std::string* error);
std::string AbslUnparseFlag(const CacheSize& size);

}  // namespace larder

#endif  // LARDER_PS_CACHE_SIZE_H_
