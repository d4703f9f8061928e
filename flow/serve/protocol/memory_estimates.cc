#include "flow/serve/protocol/memory_estimates.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/strings/match.h"
#include "flow/serve/protocol/wire_tensor.h"

namespace larder::serve {
namespace {

struct JsonCounts {
  int64_t marks = 0;  // Brackets, colons and commas.
  int64_t words = 0;  // Numbers and the like.
  int64_t strings = 0;
  int64_t string_bytes = 0;
};

JsonCounts CountTokens(std::string_view json) {
  JsonCounts counts;
  bool is_in_word = false;
  for (size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    const bool is_mark = c == ',' || c == ':' || c == '[' || c == ']' || c == '{' || c == '}';
    const bool is_word = !is_mark && c != '"' && static_cast<unsigned char>(c) > ' ';
    counts.marks += is_mark;
    counts.words += is_word && !is_in_word;
    is_in_word = is_word;
    if (c != '"') continue;
    const size_t begin = at++;
    while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
    ++counts.strings;
    counts.string_bytes += static_cast<int64_t>(at - begin);
  }
  return counts;
}

int64_t HeldBytes(const Parameters& parameters) {
  int64_t bytes = 0;
  for (const auto& [name, value] : parameters) {
    const auto* const text = std::get_if<std::string>(&value);
    bytes += std::ssize(name) + (text != nullptr ? std::ssize(*text) : 0);
  }
  return bytes;
}

}  // namespace

int64_t HeldBytes(const Tensor& tensor) {
  auto bytes = static_cast<int64_t>(tensor.byte_size());
  if (tensor.type() != DType::kString) return bytes;
  for (const std::string& text : tensor.values<std::string>()) bytes += std::ssize(text);
  return bytes;
}

int64_t HeldBytes(const InferRequest& request) {
  int64_t bytes = std::ssize(request.id) + HeldBytes(request.parameters);
  for (const NamedTensor& input : request.inputs) bytes += HeldBytes(input.tensor);
  return bytes;
}

// An empty string takes 4 raw bytes, and 32 once decoded. The limit does not count strings' text.
int64_t BytesToDecodeRaw(int64_t raw_bytes, bool has_strings, int64_t max_decoded_bytes) {
  return raw_bytes + (has_strings ? std::min(8 * raw_bytes, max_decoded_bytes) : 0);
}

int64_t BytesToDecodeHttp(std::string_view json, int64_t raw_bytes, int64_t max_decoded_bytes) {
  const JsonCounts counts = CountTokens(json);
  const int64_t tokens = counts.marks + counts.words + counts.strings;
  // simdjson copies the text, notes where each token begins, and copies each string once more.
  const int64_t parser = std::ssize(json) + 4 * tokens + 5 * counts.strings + counts.string_bytes;
  const int64_t tensors = std::min(8 * counts.words + 32 * counts.strings, max_decoded_bytes);
  // A datatype could also be spelt with escapes.
  const bool has_strings = absl::StrContains(json, "BYTES") || absl::StrContains(json, '\\');
  return parser + tensors + counts.string_bytes +
         BytesToDecodeRaw(raw_bytes, has_strings, max_decoded_bytes);
}

int64_t EncodedSizeBound(absl::Span<const NamedTensor> tensors, bool all_binary) {
  int64_t bytes = 0;
  for (const auto& [name, tensor, is_binary] : tensors) {
    // With its comma, a float32 prints as up to 16 characters, and so does a float16.
    const int printed = SizeOf(tensor.type()) >= sizeof(float) ? 4 : 8;
    const bool is_printed = !all_binary && !is_binary && tensor.type() != DType::kString;
    bytes += (is_printed ? printed : 1) * static_cast<int64_t>(RawSizeOf(tensor));
  }
  return bytes;
}

}  // namespace larder::serve
