#include "tools/serve/protocol/json_tensor.h"

#include <charconv>
#include <cmath>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/formats/number.h"
#include "tools/formats/number_text.h"
#include "tools/formats/text.h"
#include "tools/serve/protocol/json.h"

namespace larder::serve {
namespace {

using Kind = Json::Kind;

// Returns nothing, or the rest of a sentence that starts with the text.
std::string_view StoreElement(Kind kind, std::string_view text, DType type, NumberParser& parser,
                              void* element) {
  if (type == DType::kString) {
    if (kind != Kind::kString) return "is not a string";
    *static_cast<std::string*>(element) = text;
    return "";
  }
  if (kind == Kind::kString && text != "NaN" && text != "Infinity" && text != "-Infinity") {
    return "is a string";
  }
  return parser.Parse(text, type, element);
}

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
  // Most readers go by way of a double, and rounding twice can lead to a neighbouring float.
  double read = 0;
  std::from_chars(out.data() + start, out.data() + out.size(), read);
  if (static_cast<float>(read) != value) {
    out.resize(start);
    AppendNumber(DType::kFloat64, &value, out);
  }
}

}  // namespace

absl::StatusOr<Tensor> DecodeJsonTensor(const DeclaredTensor& declared, std::string_view array, bool holds_keys) {
  // An element and its comma take two characters or more.
  if (std::ssize(array) / 2 < declared.count) return declared.WrongCount("fewer");
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.type, declared.shape));
  const size_t element_size = SizeOf(declared.type);
  NumberParser parser(/*comma_is_usual=*/false);
  const bool takes_unsigned = holds_keys && declared.type == DType::kInt64;
  int64_t count = 0;
  LARDER_RETURN_IF_ERROR(
      ReadJsonArray(array, declared.shape, [&](Kind kind, std::string_view text) {
        if (count == declared.count) return declared.WrongCount("more");
        const bool is_unsigned = takes_unsigned && !text.starts_with('-');
        const std::string_view cause =
            StoreElement(kind, text, is_unsigned ? DType::kUint64 : declared.type, parser,
                         static_cast<char*>(tensor.data()) + count * element_size);
        if (!cause.empty()) {
          return absl::InvalidArgumentError(absl::StrCat(DatatypeName(declared.type), " element ",
                                                         count, ": ", Quoted(text), " ", cause));
        }
        ++count;
        return absl::OkStatus();
      }));
  if (count != declared.count) return declared.WrongCount(absl::StrCat(count));
  return tensor;
}

absl::Status AppendJsonTensor(const Tensor& tensor, std::string& out) {
  const DType type = tensor.type();
  const int64_t count = tensor.element_count();
  out += '[';
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) out += ',';
    const void* const element = static_cast<const char*>(tensor.data()) + i * SizeOf(type);
    if (IsFloatingPoint(type)) {
      AppendFloat(type, element, out);
    } else if (type == DType::kBool) {
      out += *static_cast<const char*>(element) != 0 ? "true" : "false";
    } else if (type != DType::kString) {
      AppendNumber(type, element, out);
    } else if (const auto& text = *static_cast<const std::string*>(element); IsUtf8(text)) {
      out += JsonString(text);
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("element ", i, " is not UTF-8, as JSON needs; ask for binary data"));
    }
  }
  out += ']';
  return absl::OkStatus();
}

}  // namespace larder::serve
