#include "flow/io/formats/text_input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBlockSize = size_t{1} << 18;
constexpr size_t kFirstLineBytes = 4096;

// The first bytes of formats that users may pass by mistake in place of a text file.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kOtherFormats = {{
    {"PK\x03\x04", "a zip archive, such as .xlsx or .npz"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook"},
    {"\x1F\x8B", "compressed with gzip"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd"},
    {"\0\0\0\0"sv, "not text"},
    {"PAR1\x15", "a Parquet file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\xFF\xFE\0\0"sv, "UTF-32"},
    {"\0\0\xFE\xFF"sv, "UTF-32"},
}};

}  // namespace

absl::StatusOr<TextInput> TextInput::Open(const std::string& path, std::string name) {
  const bool standard = path == "-";
  if (name.empty()) name = standard ? "standard input" : path;
  FileDescriptor fd(standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info{};
  if (fd.get() < 0 || fstat(fd.get(), &info) != 0) return FileErrorFromErrno(name, "open");
  TextInput input(std::move(name), std::move(fd));
  input.size_ = info.st_size;
  LARDER_RETURN_IF_ERROR(input.ReadBlock());
  LARDER_RETURN_IF_ERROR(input.DetectEncoding());
  return input;
}

double TextInput::fraction_read() const {
  if (size_ == 0) return 0;
  return std::min(1.0, static_cast<double>(bytes_read_) / static_cast<double>(size_));
}

absl::Status TextInput::ReadAtLeast(size_t bytes) {
  while (text().size() < bytes && !at_end()) {
    text_.erase(0, std::exchange(consumed_, 0));
    if (undecoded_.size() < kBlockSize / 2) LARDER_RETURN_IF_ERROR(ReadBlock());
    if (encoding_ == Encoding::kBytes) {
      text_ += undecoded_;
      undecoded_.clear();
    } else {
      LARDER_RETURN_IF_ERROR(DecodeUtf16());
    }
  }
  return absl::OkStatus();
}

absl::Status TextInput::ReadBlock() {
  size_t filled = undecoded_.size();
  undecoded_.resize(kBlockSize);
  while (filled < kBlockSize && !at_end_) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(fd_.get(), undecoded_.data() + filled, kBlockSize - filled));
    if (count < 0) return FileErrorFromErrno(name_, "read");
    at_end_ = count == 0;
    filled += count;
    bytes_read_ += count;
  }
  undecoded_.resize(filled);
  return absl::OkStatus();
}

absl::Status TextInput::DetectEncoding() {
  for (const auto& [magic, format] : kOtherFormats) {
    if (undecoded_.starts_with(magic)) {
      return absl::InvalidArgumentError(
          absl::StrCat(name_, ": is ", format,
                       "; Larder reads CSV and JSON in UTF-8 or UTF-16, and .npy files by their "
                       "path or folder"));
    }
  }
  // Without a byte order mark, UTF-16 is recognised by the zero byte in its first line ending or
  // its first character.
  std::string start = undecoded_.substr(0, 2);
  const bool marked = start == "\xFF\xFE" || start == "\xFE\xFF";
  for (size_t at = 0; !marked && at < std::min(undecoded_.size(), kFirstLineBytes); at += 2) {
    const std::string_view unit = std::string_view(undecoded_).substr(at, 2);
    if (unit != "\n\0"sv && unit != "\0\n"sv) continue;
    start = unit;
    break;
  }
  if (start == "\xFF\xFE" || start.find('\0') == 1) encoding_ = Encoding::kUtf16LittleEndian;
  if (start == "\xFE\xFF" || start.find('\0') == 0) encoding_ = Encoding::kUtf16BigEndian;
  if (marked) undecoded_.erase(0, 2);
  while (undecoded_.starts_with("\xEF\xBB\xBF")) undecoded_.erase(0, 3);
  return absl::OkStatus();
}

absl::Status TextInput::DecodeUtf16() {
  const size_t low = encoding_ == Encoding::kUtf16BigEndian ? 1 : 0;
  const auto unit_at = [&](size_t at) -> uint32_t {
    return static_cast<uint8_t>(undecoded_[at + low]) |
           static_cast<uint8_t>(undecoded_[at + 1 - low]) << 8;
  };
  size_t at = 0;
  for (; at + 2 <= undecoded_.size(); at += 2) {
    uint32_t code = unit_at(at);
    if ((code & 0xFC00) == 0xD800) {
      if (at + 4 > undecoded_.size()) break;
      if ((unit_at(at + 2) & 0xFC00) == 0xDC00) {
        at += 2;
        code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
      }
    }
    const bool lone_surrogate = code >= 0xD800 && code < 0xE000;
    AppendUtf8(lone_surrogate ? 0xFFFD : code, text_);
  }
  undecoded_.erase(0, at);
  if (at_end_ && !undecoded_.empty()) {
    return absl::DataLossError(absl::StrCat(name_, ": the file ends inside a UTF-16 character"));
  }
  return absl::OkStatus();
}

}  // namespace larder
