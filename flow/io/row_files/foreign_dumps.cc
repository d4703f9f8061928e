#include "flow/io/row_files/foreign_dumps.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder {
namespace {

constexpr size_t kCollectionHeaderBytes = 128;
constexpr size_t kSokHeaderBytes = 296;

bool AllZero(std::string_view bytes) { return bytes.find_first_not_of('\0') == bytes.npos; }

// The header is 32 little-endian int32: 1 for keys, 2 for weights or 3 for optimizer state, then
// the table's number, then zeros. As raw keys, those zeros would be duplicates.
bool HasCollectionHeader(std::string_view start) {
  return start.size() >= kCollectionHeaderBytes && start[0] >= 1 && start[0] <= 3 &&
         AllZero(start.substr(1, 3)) && AllZero(start.substr(8, kCollectionHeaderBytes - 8));
}

// The header is the table's name in 256 bytes, the kind of file, a variable's name in 32 bytes and
// the type of the elements. Names are padded with spaces, and the numbers are small big-endian
// uint32.
bool HasSokHeader(std::string_view start) {
  const auto is_name = [](std::string_view name) {
    return std::ranges::all_of(name, absl::ascii_isprint);
  };
  return start.size() >= kSokHeaderBytes && is_name(start.substr(0, 256)) &&
         AllZero(start.substr(256, 3)) && is_name(start.substr(260, 32)) &&
         AllZero(start.substr(292, 3));
}

absl::Status RefuseDump(const File& file, std::string_view format, size_t header_bytes) {
  return absl::InvalidArgumentError(absl::StrCat(
      file.path(), ": is from ", format, ", which Larder does not read; load the keys and the ",
      "weights with numpy.fromfile(path, dtype, offset=", header_bytes,
      "), and save them as .npy files"));
}

}  // namespace

absl::Status CheckIsNoForeignDump(const File& file) {
  std::string start(static_cast<size_t>(std::min<int64_t>(file.size(), kSokHeaderBytes)), '\0');
  LARDER_RETURN_IF_ERROR(file.ReadAt(0, start.size(), start.data()));
  if (HasCollectionHeader(start))
    return RefuseDump(file, "a dump of a HugeCTR embedding collection", kCollectionHeaderBytes);
  if (HasSokHeader(start))
    return RefuseDump(file, "a dump of the Sparse Operation Kit (SOK)", kSokHeaderBytes);
  return absl::OkStatus();
}

absl::Status CheckHoldsNoForeignDump(const std::string& folder) {
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const absl::StatusOr<File> file = File::Open(entry.path());
    if (file.ok()) LARDER_RETURN_IF_ERROR(CheckIsNoForeignDump(*file));
  }
  return absl::OkStatus();
}

}  // namespace larder
