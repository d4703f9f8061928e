#include "flow/io/formats/json/json_text.h"

#include <charconv>
#include <cmath>
#include <cstddef>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"
#include "simdjson.h"

namespace larder {
namespace {

void AppendFloat(DType type, const void* element, std::string& out) {
  const auto value = static_cast<double>(LoadNumber(type, element));
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? R"("NaN")" : value > 0 ? R"("Infinity")" : R"("-Infinity")";
    return;
  }
  if (value == 0) {
    // Readers take "-0" for an integer, and drop its sign.
    out += std::signbit(value) ? "-0.0" : "0.0";
    return;
  }
  const size_t start = out.size();
  AppendNumber(type, element, out);
  if (type == DType::kFloat64) return;
  // Most readers parse a number as a double first, and rounding twice can give a neighbouring
  // float.
  double read = 0;
  std::from_chars(out.data() + start, out.data() + out.size(), read);
  if (static_cast<float>(read) != value) {
    out.resize(start);
    AppendNumber(DType::kFloat64, &value, out);
  }
}

}  // namespace

std::optional<std::string> UnquoteJson(std::string_view quoted) {
  if (!absl::StrContains(quoted, '\\')) return std::string(quoted.substr(1, quoted.size() - 2));
  thread_local simdjson::ondemand::parser parser;
  const simdjson::padded_string padded(quoted);
  std::string_view text;
  if (parser.iterate(padded).get_string(/*allow_replacement=*/true).get(text) != simdjson::SUCCESS)
    return std::nullopt;
  return std::string(text);
}

std::string JsonString(std::string_view text) {
  if (!IsUtf8(text)) return JsonString(Printable(text));
  std::string out = "\"";
  for (const char c : text) {
    if (static_cast<uint8_t>(c) < ' ') {
      absl::StrAppend(&out, "\\u", absl::Hex(c, absl::kZeroPad4));
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
  return out += '"';
}

bool AppendJsonElement(DType type, const void* element, std::string& out) {
  if (IsFloatingPoint(type)) {
    AppendFloat(type, element, out);
  } else if (type == DType::kBool) {
    out += *static_cast<const char*>(element) != 0 ? "true" : "false";
  } else if (type != DType::kString) {
    AppendNumber(type, element, out);
  } else if (const auto& text = *static_cast<const std::string*>(element); IsUtf8(text)) {
    out += JsonString(text);
  } else {
    return false;
  }
  return true;
}

}  // namespace larder
