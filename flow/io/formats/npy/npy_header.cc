#include "flow/io/formats/npy/npy_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMaxHeaderBytes = 1 << 16;

constexpr std::array<std::pair<std::string_view, DType>, 12> kTypeCodes = {{
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUint8},
    {"u2", DType::kUint16},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
    {"b1", DType::kBool},
}};

// The text after "'key':" in the header's Python dictionary, or nothing.
std::string_view AfterKey(std::string_view dictionary, std::string_view key) {
  for (const std::string_view quote : {"'", "\""}) {
    const size_t at = dictionary.find(absl::StrCat(quote, key, quote));
    if (at == std::string_view::npos) continue;
    std::string_view rest = absl::StripAsciiWhitespace(dictionary.substr(at + key.size() + 2));
    if (absl::ConsumePrefix(&rest, ":")) return absl::StripAsciiWhitespace(rest);
  }
  return "";
}

absl::Status Damaged(std::string_view key) {
  return absl::InvalidArgumentError(absl::StrCat("the header has no valid '", key, "'"));
}

absl::Status ParseType(std::string_view text, NpyHeader& header) {
  if (text.starts_with('[')) {
    return absl::InvalidArgumentError("holds records; save each field as a plain array");
  }
  if (!text.starts_with('\'') && !text.starts_with('"')) return Damaged("descr");
  const std::string_view descr = text.substr(1, text.find(text[0], 1) - 1);
  std::string_view code = descr;
  header.byte_swapped = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const auto& [known, type] : kTypeCodes) {
    if (code != known) continue;
    header.type = type;
    header.element_size = SizeOf(type);
    return absl::OkStatus();
  }
  if (uint32_t length = 0;
      code.find_first_of("SU") == 0 && absl::SimpleAtoi(code.substr(1), &length) && length > 0) {
    header.type = DType::kString;
    header.utf32 = code[0] == 'U';
    header.element_size = size_t{length} * (header.utf32 ? sizeof(char32_t) : 1);
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("holds elements of type ", Quoted(descr),
                   "; Larder reads integers and floats of up to 64 bits, booleans and strings"));
}

absl::Status ParseShape(std::string_view text, Shape& shape) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) return Damaged("shape");
  for (const std::string_view size :
       absl::StrSplit(text.substr(1, close - 1), ',', absl::SkipWhitespace())) {
    if (shape.size() == kMaxRank) {
      return absl::InvalidArgumentError(absl::StrCat("has more than ", kMaxRank, " axes"));
    }
    // Python 2 wrote long integers as "7L".
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"), &shape.emplace_back())) {
      return Damaged("shape");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<NpyHeader> Parse(std::string_view start, int64_t file_size) {
  const auto truncated = [] { return absl::DataLossError("the file ends inside its header"); };
  if (!start.starts_with(kMagic)) return absl::InvalidArgumentError("is not a .npy file");
  if (start.size() < 12) return truncated();
  const int version = static_cast<uint8_t>(start[6]);
  if (version < 1 || version > 3) {
    return absl::InvalidArgumentError(absl::StrCat("has the unknown .npy version ", version));
  }
  const int text_offset = version == 1 ? 10 : 12;
  int64_t length = 0;
  for (int i = text_offset - 1; i >= 8; --i) length = length << 8 | static_cast<uint8_t>(start[i]);
  NpyHeader header{.data_offset = text_offset + length};
  if (header.data_offset > kMaxHeaderBytes) {
    return absl::InvalidArgumentError("the header is longer than the limit of 64 KiB");
  }
  if (header.data_offset > file_size) return truncated();

  const std::string_view dictionary = start.substr(text_offset, length);
  LARDER_RETURN_IF_ERROR(ParseType(AfterKey(dictionary, "descr"), header));
  LARDER_RETURN_IF_ERROR(ParseShape(AfterKey(dictionary, "shape"), header.shape));
  const std::string_view order = AfterKey(dictionary, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) return Damaged("fortran_order");

  LARDER_ASSIGN_OR_RETURN(size_t bytes, ByteSizeOf(header.type, header.shape));
  if (__builtin_mul_overflow(bytes / SizeOf(header.type), header.element_size, &bytes))
    return Damaged("shape");
  if (std::cmp_not_equal(bytes, file_size - header.data_offset)) {
    return absl::DataLossError(absl::StrCat(NameOf(header.type), ShapeToString(header.shape),
                                            " takes ", bytes, " bytes, but the file holds ",
                                            file_size - header.data_offset));
  }
  return header;
}

}  // namespace

absl::StatusOr<NpyHeader> ReadNpyHeader(const File& file) {
  std::string start(std::min(file.size(), kMaxHeaderBytes), '\0');
  LARDER_RETURN_IF_ERROR(file.ReadAt(0, start.size(), start.data()));
  absl::StatusOr<NpyHeader> header = Parse(start, file.size());
  if (!header.ok()) return Annotate(header.status(), file.path());
  return header;
}

absl::StatusOr<std::string> FormatNpyHeader(DType type, const Shape& shape) {
  const auto* code =
      std::ranges::find(kTypeCodes, type, &std::pair<std::string_view, DType>::second);
  if (code == kTypeCodes.end()) {
    return absl::InvalidArgumentError(absl::StrCat(".npy cannot hold ", NameOf(type)));
  }
  std::string text = absl::StrCat("{'descr': '", SizeOf(type) == 1 ? "|" : "<", code->first,
                                  "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  // Like NumPy, leave room for the first axis to grow and align the data to 64 bytes.
  constexpr size_t kGrowthDigits = 21;
  constexpr size_t kPrefixAndNewline = 11;
  if (!shape.empty()) text.append(kGrowthDigits - absl::StrCat(shape[0]).size(), ' ');
  text.append(64 - (text.size() + kPrefixAndNewline) % 64, ' ');
  text += '\n';
  const std::array<char, 4> version_and_length = {1, 0, static_cast<char>(text.size() & 0xFF),
                                                  static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(version_and_length.data(), 4), text);
}

}  // namespace larder
