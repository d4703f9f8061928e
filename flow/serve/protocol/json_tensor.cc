#include "flow/serve/protocol/json_tensor.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/json/json_text.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/json.h"

namespace larder::serve {
namespace {

using Kind = Json::Kind;

// Returns an empty string, or the reason for refusing the element, as the rest of a sentence whose
// subject is `text`.
std::string_view StoreElement(Kind kind, std::string_view text, DType type, bool is_key,
                              void* element) {
  if (type == DType::kString) {
    if (kind != Kind::kString) return "is not a string";
    *static_cast<std::string*>(element) = text;
    return "";
  }
  if (kind == Kind::kString && text != "NaN" && text != "Infinity" && text != "-Infinity") {
    return "is a string";
  }
  return is_key ? NumberParser().ParseKey(text, element)
                : NumberParser().Parse(text, type, element);
}

}  // namespace

absl::StatusOr<Tensor> DecodeJsonTensor(const DeclaredTensor& declared, std::string_view array,
                                        const TensorSpec& input) {
  // An element and its comma take at least two characters, so a shorter array cannot fill the
  // shape.
  if (std::ssize(array) / 2 < declared.count) return declared.WrongCount("fewer");
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.type, declared.shape));
  const size_t element_size = SizeOf(declared.type);
  const bool is_key = input.holds_keys && declared.type == DType::kInt64;
  int64_t count = 0;
  LARDER_RETURN_IF_ERROR(
      ReadJsonArray(array, declared.shape, [&](Kind kind, std::string_view text) {
        if (count == declared.count) return declared.WrongCount("more");
        void* const element = static_cast<char*>(tensor.data()) + count * element_size;
        std::string_view cause = StoreElement(kind, text, declared.type, is_key, element);
        if (cause.empty() && declared.type == input.type && input.HoldsIdAt(count))
          cause = NumberParser().CheckId(text, declared.type, element);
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
    if (!AppendJsonElement(type, element, out)) {
      return absl::InvalidArgumentError(
          absl::StrCat("element ", i, " is not UTF-8, as JSON needs; ask for binary data"));
    }
  }
  out += ']';
  return absl::OkStatus();
}

}  // namespace larder::serve
