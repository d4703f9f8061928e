#include "flow/serve/grpc/metadata.h"

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flow/io/formats/text.h"

namespace larder::serve {
namespace {

constexpr size_t kMaxHeaderBytes = 8 << 10;
// Clients refuse a status whose message, once escaped, outgrows their limit on metadata.
constexpr size_t kMaxErrorBytes = 2000;

// A timeout is at most eight digits and a unit.
std::optional<Clock::time_point> DeadlineAfter(std::string_view timeout) {
  constexpr std::string_view kUnits = "HMSmun";
  constexpr std::array kSecondsInUnit = {3600.0, 60.0, 1.0, 1e-3, 1e-6, 1e-9};
  const size_t unit = timeout.empty() ? kUnits.npos : kUnits.find(timeout.back());
  uint32_t count = 0;
  if (unit == kUnits.npos || !absl::SimpleAtoi(timeout.substr(0, timeout.size() - 1), &count))
    return std::nullopt;
  const std::chrono::duration<double> left(count * kSecondsInUnit[unit]);
  if (left > std::chrono::years(1)) return Clock::time_point::max();
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(left);
}

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    if (absl::ascii_isprint(c) && c != '%') {
      encoded += c;
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<uint8_t>(c));
    }
  }
  return encoded;
}

}  // namespace

void CallMetadata::Add(std::string_view name, std::string_view value) {
  if (value.size() > kMaxHeaderBytes) {
    problem = absl::InvalidArgumentError("a value in the call's metadata is over 8 KiB");
  } else if (name == ":path") {
    method = value;
  } else if (name == "authorization") {
    authorization = value;
  } else if (name == "content-type") {
    is_grpc = value.starts_with("application/grpc");
  } else if (name == "grpc-timeout") {
    const std::optional<Clock::time_point> parsed = DeadlineAfter(value);
    if (!parsed) problem = absl::InvalidArgumentError("grpc-timeout is malformed");
    deadline = parsed.value_or(deadline);
  } else if (name == "grpc-encoding") {
    has_encoding = value == "gzip" || value == "deflate";
    if (!has_encoding && value != "identity")
      problem = absl::UnimplementedError("the only compressions are gzip and deflate");
  }
}

absl::Status CallMetadata::Check() const {
  return is_grpc ? problem : absl::InvalidArgumentError("this port serves only gRPC");
}

Headers ResponseHeaders() {
  return {{":status", "200"},
          {"content-type", "application/grpc"},
          {"grpc-accept-encoding", "identity,deflate,gzip"}};
}

void AddTrailers(const absl::Status& status, Headers& headers) {
  headers.emplace_back("grpc-status", absl::StrCat(status.raw_code()));
  // HTTP/2 allows no white space at either end of a value.
  const std::string_view message =
      absl::StripAsciiWhitespace(status.message().substr(0, kMaxErrorBytes));
  if (!status.ok()) headers.emplace_back("grpc-message", PercentEncoded(Printable(message)));
}

}  // namespace larder::serve
