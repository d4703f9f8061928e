#include "flow/io/row_files/key_file.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/row_files/foreign_dumps.h"
#include "flow/io/row_files/parquet_rows.h"

namespace larder {
namespace {

// The type holds every integer below 2 to this power. Above that, neighbouring integers round to
// the same float.
int ExactBitsOf(DType type) {
  return type == DType::kFloat64 ? 53 : type == DType::kFloat32 ? 24 : 11;
}

absl::Status CheckExact(Number value, DType type, int64_t row) {
  const bool whole = std::isfinite(value) && value == std::trunc(value);
  if (whole && std::abs(value) < int64_t{1} << ExactBitsOf(type)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "row %d: the %s key %.17g %s; save the keys as integers", row, NameOf(type), value,
      whole ? absl::StrCat("may have been rounded, as any from 2^", ExactBitsOf(type), " up")
            : "is not whole"));
}

absl::Status ToKeys(const Tensor& numbers, int64_t first_row, std::vector<int64_t>& keys) {
  const DType type = numbers.type();
  keys.resize(numbers.element_count());
  if (type == DType::kInt64 || type == DType::kUint64) {
    std::memcpy(keys.data(), numbers.data(), numbers.byte_size());
    return absl::OkStatus();
  }
  const auto* const elements = static_cast<const std::byte*>(numbers.data());
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    const Number value = LoadNumber(type, elements + i * SizeOf(type));
    if (IsFloatingPoint(type)) LARDER_RETURN_IF_ERROR(CheckExact(value, type, first_row + i));
    keys[i] = static_cast<int64_t>(value);
  }
  return absl::OkStatus();
}

bool LooksLikeText(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  const auto is_text = [](char c) { return absl::ascii_isprint(c) || absl::ascii_isspace(c); };
  if (bytes.empty() || !std::ranges::all_of(bytes, is_text)) return false;
  // About one hashed key in 2000 consists of printable bytes by chance, so a single key needs more
  // evidence.
  const auto is_listed = [](char c) {
    return absl::ascii_isdigit(c) || c == ',' || absl::ascii_isspace(c);
  };
  return bytes.size() > sizeof(int64_t) || bytes.back() == '\n' ||
         std::ranges::all_of(bytes, is_listed);
}

// Reads the bytes as 32-bit keys, and sorts them. Returns no keys if any repeat, as the upper
// halves of small or prefixed 64-bit keys do.
std::vector<uint32_t> AsDistinct32BitKeys(std::string_view bytes) {
  std::vector<uint32_t> keys(bytes.size() / sizeof(uint32_t));
  std::copy_n(bytes.data(), keys.size() * sizeof(uint32_t), reinterpret_cast<char*>(keys.data()));
  std::ranges::sort(keys);
  if (std::ranges::adjacent_find(keys) != keys.end()) keys.clear();
  return keys;
}

// Both halves of a hashed 64-bit key are random, so halves that are all small are more likely to be
// 32-bit keys.
bool AreTooSmallForHashes(absl::Span<const uint32_t> sorted_halves) {
  constexpr size_t kZeroBitsBeyondChance = 32;
  const size_t keys = sorted_halves.size() / 2;
  return keys >= 2 && keys * static_cast<size_t>(std::countl_zero(sorted_halves.back())) >=
                          kZeroBitsBeyondChance;
}

// Any bytes are valid int64 values, so this function judges by the start of the file. It refuses a
// file that looks like text or like 32-bit keys, and otherwise returns whether the keys could still
// have 32 bits.
absl::StatusOr<bool> SampleRawKeys(const std::string& path) {
  constexpr int64_t kSampleBytes = 4096;
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  std::string sample(static_cast<size_t>(std::min(file.size(), kSampleBytes)), '\0');
  LARDER_RETURN_IF_ERROR(file.ReadAt(0, sample.size(), sample.data()));
  const bool text = LooksLikeText(sample);
  const std::vector<uint32_t> halves = AsDistinct32BitKeys(sample);
  if (!text && !AreTooSmallForHashes(halves)) return !halves.empty();
  return absl::InvalidArgumentError(absl::StrCat(
      path,
      text ? ": looks like text; save the keys as a .npy file"
           : ": looks like keys of 32 bits; name it by a link or copy that ends in .uint32",
      ", or in case it is raw int64 after all, end its name in .int64"));
}

absl::Status BlameRepeat(absl::Span<const KeyFile> files, int64_t repeated) {
  std::string first;
  for (const KeyFile& file : files) {
    int64_t row = 0;
    LARDER_RETURN_IF_ERROR(file.Scan([&](absl::Span<const int64_t> keys) {
      for (const int64_t key : keys) {
        if (key == repeated && !first.empty()) {
          return absl::InvalidArgumentError(absl::StrCat(file.path(), ": row ", row,
                                                         ": duplicate key ", file.FormatKey(key),
                                                         ", which is also in ", first));
        }
        if (key == repeated) first = absl::StrCat("row ", row, " of ", file.path());
        ++row;
      }
      return absl::OkStatus();
    }));
  }
  return absl::DataLossError("the keys were changed while they were being read");
}

}  // namespace

absl::StatusOr<KeyFile> KeyFile::Open(const ArraySource& source) {
  const bool folder = source.is_folder();
  const std::string file = folder ? source.path + "/key" : source.path;
  if (folder && !Exists(file)) LARDER_RETURN_IF_ERROR(CheckHoldsNoForeignDump(source.path));
  const DType raw_type = file.ends_with(".uint32") ? DType::kUint32 : DType::kInt64;
  LARDER_ASSIGN_OR_RETURN(ArrayFile array,
                          ArrayFile::Inspect(folder ? ArraySource(file) : source, raw_type));
  bool may_be_32_bits = false;
  if (array.raw && raw_type == DType::kInt64 && !file.ends_with(".int64")) {
    LARDER_ASSIGN_OR_RETURN(may_be_32_bits, SampleRawKeys(file));
    // HugeCTR writes its `key` file as int64, whatever type of key it trained with.
    if (FileNameOf(file) == "key" && Exists(FolderOf(file) + "emb_vector")) may_be_32_bits = false;
  }
  const bool column = array.shape.size() == 1 || (array.shape.size() == 2 && array.shape[1] == 1);
  if (!column || array.type == DType::kBool || array.type == DType::kString) {
    return absl::InvalidArgumentError(absl::StrCat(array.path, ": holds ", array.TypeString(),
                                                   ", but keys are a vector of integers"));
  }
  return KeyFile(std::move(array), may_be_32_bits);
}

absl::Status KeyFile::CheckTypeIsCertain() const {
  if (!may_be_32_bits_) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(path(), ": may hold ", size(), " keys of 64 bits or ", 2 * size(),
                   " of 32; name it by a link or copy that ends in .int64 or .uint32"));
}

absl::Status KeyFile::Scan(VisitKeys visit, int64_t block) const {
  LARDER_ASSIGN_OR_RETURN(const ArrayFile::Reader read, array_.Open());
  std::vector<int64_t> keys;
  for (int64_t first = 0; first < size(); first += block) {
    LARDER_ASSIGN_OR_RETURN(const Tensor numbers,
                            read(first, std::min(first + block, size()), array_.type));
    LARDER_RETURN_IF_ERROR(Annotate(ToKeys(numbers, first, keys), path()));
    LARDER_RETURN_IF_ERROR(visit(keys));
  }
  return absl::OkStatus();
}

std::string KeyFile::FormatKey(int64_t key) const {
  return array_.type == DType::kUint64 ? absl::StrCat(static_cast<uint64_t>(key))
                                       : absl::StrCat(key);
}

absl::StatusOr<std::vector<KeyFile>> OpenKeyFiles(absl::Span<const ArraySource> sources,
                                                  const std::optional<std::string>& column) {
  std::vector<ArraySource> arrays(sources.begin(), sources.end());
  if (!arrays.empty() && arrays[0].column.empty() && std::ranges::any_of(arrays, IsParquet)) {
    LARDER_ASSIGN_OR_RETURN(ParquetArrays found,
                            FindParquetArrays(arrays, column, /*vector_column=*/""));
    arrays = std::move(found.keys);
  }
  std::vector<KeyFile> files;
  for (const ArraySource& source : arrays) {
    LARDER_ASSIGN_OR_RETURN(KeyFile file, KeyFile::Open(source));
    files.push_back(std::move(file));
  }
  return files;
}

absl::Status CheckDistinct(absl::Span<const KeyFile> files, const RepeatSearch& search) {
  int64_t count = 0;
  for (const KeyFile& file : files) count += file.size();
  const auto scan = [&](VisitKeys visit) {
    for (const KeyFile& file : files) LARDER_RETURN_IF_ERROR(file.Scan(visit));
    return absl::OkStatus();
  };
  LARDER_ASSIGN_OR_RETURN(const auto repeated, FindRepeatedKey(count, scan, search));
  return repeated ? BlameRepeat(files, *repeated) : absl::OkStatus();
}

}  // namespace larder
