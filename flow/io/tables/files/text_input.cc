#include "flow/io/tables/files/text_input.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "arrow/buffer.h"
#include "arrow/io/compressed.h"
#include "base/status.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "unicode/ucnv.h"

namespace larder {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kBlockBytes = int64_t{1} << 18;
constexpr size_t kBinaryTestBytes = 64;
// No real table compresses nearly so well. A small file may, and costs little.
constexpr int64_t kMaxExpansion = 1000;
constexpr int64_t kAlwaysAllowedBytes = int64_t{128} << 20;

// The first bytes of formats that users may take for a table that Larder reads.
constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kOtherFormats = {{
    {"PK\x03\x04", "a zip archive, such as .xlsx or .npz"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook"},
    {"BZh91AY", "compressed with bzip2"},
    {"\xFD\x37zXZ", "compressed with xz"},
    {"\xFF\x06\0\0sNaPpY"sv, "compressed with Snappy"},
    {"\x04\x22\x4D\x18", "compressed with LZ4"},
    {"PAR1\x15", "a Parquet file that has been compressed again"},
    {"\x93NUMPY", "a NumPy array, whose name must end in .npy"},
}};

}  // namespace

ByteInput::ByteInput(FileDescriptor fd, int64_t size) : fd_(std::move(fd)), size_(size) {
  std::string magic(8, '\0');
  magic.resize(Take(Read(std::ssize(magic), magic.data())));
  magic_ = std::move(magic);
  position_ = 0;
}

double ByteInput::fraction_read() const {
  return size_ == 0 ? 0
                    : std::min(1.0, static_cast<double>(position_) / static_cast<double>(size_));
}

arrow::Result<int64_t> ByteInput::Read(int64_t count, void* out) {
  char* const bytes = static_cast<char*>(out);
  int64_t done = position_ < std::ssize(magic_) ? magic_.copy(bytes, count, position_) : 0;
  for (ssize_t last = 1; done < count && last > 0; done += last) {
    last = TEMP_FAILURE_RETRY(read(fd_.get(), bytes + done, count - done));
    if (last < 0) return arrow::Status::IOError(std::strerror(errno));
  }
  position_ += done;
  return done;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> ByteInput::Read(int64_t count) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr buffer, arrow::AllocateResizableBuffer(count, ArrowPool()));
  ARROW_ASSIGN_OR_RAISE(const int64_t done, Read(count, buffer->mutable_data()));
  return arrow::SliceBuffer(std::move(buffer), 0, done);
}

class TextInput::Decoder {
 public:
  explicit Decoder(const char* encoding) : encoding_(encoding) {
    from_.adoptInstead(ucnv_open(encoding, &error_));
    to_.adoptInstead(ucnv_open("UTF-8", &error_));
    ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &error_);
  }

  // Replaces the bytes of `text` from `begin` on by their UTF-8.
  absl::Status Decode(size_t begin, bool at_end, std::string& text) {
    const std::string bytes = text.substr(begin);
    text.resize(begin + 4 * (bytes.size() + 1));
    const char* source = bytes.data();
    char* target = &text[begin];
    ucnv_convertEx(to_.getAlias(), from_.getAlias(), &target, text.data() + text.size(), &source,
                   source + bytes.size(), pivot_.begin(), &pivot_source_, &pivot_target_,
                   pivot_.end(), /*reset=*/0, static_cast<UBool>(at_end), &error_);
    text.resize(target - text.data());
    if (error_ <= U_ZERO_ERROR) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat("is cut short or damaged: it is not the ", encoding_,
                                            " that its byte order mark announces"));
  }

 private:
  const char* const encoding_;
  UErrorCode error_ = U_ZERO_ERROR;
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  std::array<UChar, 1024> pivot_ = {};
  UChar* pivot_source_ = pivot_.data();
  UChar* pivot_target_ = pivot_.data();
};

TextInput::TextInput(std::shared_ptr<ByteInput> file) : file_(std::move(file)), bytes_(file_) {
  const bool is_gzip = file_->magic().starts_with("\x1F\x8B");
  if (!is_gzip && !file_->magic().starts_with("\x28\xB5\x2F\xFD")) return;
  codec_ = Take(
      arrow::util::Codec::Create(is_gzip ? arrow::Compression::GZIP : arrow::Compression::ZSTD));
  bytes_ = Take(arrow::io::CompressedInputStream::Make(codec_.get(), file_, ArrowPool()));
}

TextInput::~TextInput() = default;

absl::StatusOr<std::unique_ptr<TextInput>> TextInput::Open(std::shared_ptr<ByteInput> file) {
  std::unique_ptr<TextInput> input(new TextInput(std::move(file)));
  std::string& text = input->text_;
  LARDER_RETURN_IF_ERROR(input->ReadBlock());
  constexpr std::string_view kFormats =
      "; Larder reads Parquet, Arrow, .npy, and CSV or JSON with or without gzip or zstd";
  for (const auto& [magic, format] : kOtherFormats) {
    if (text.starts_with(magic))
      return absl::InvalidArgumentError(absl::StrCat("is ", format, kFormats));
  }
  int32_t mark_size = 0;
  UErrorCode error = U_ZERO_ERROR;
  if (const char* const encoding = ucnv_detectUnicodeSignature(
          text.data(), static_cast<int32_t>(text.size()), &mark_size, &error)) {
    input->decoder_ = std::make_unique<Decoder>(encoding);
    LARDER_RETURN_IF_ERROR(input->decoder_->Decode(0, input->at_end_, text.erase(0, mark_size)));
  }
  if (text.find('\0') >= kBinaryTestBytes) return input;
  return absl::InvalidArgumentError(
      absl::StrCat("is not text, or is UTF-16 without a byte order mark", kFormats));
}

absl::Status TextInput::ReadAtLeast(size_t bytes) {
  while (text().size() < bytes && !at_end_) {
    text_.erase(0, std::exchange(consumed_, 0));
    LARDER_RETURN_IF_ERROR(ReadBlock());
  }
  return absl::OkStatus();
}

absl::Status TextInput::ReadBlock() {
  const size_t begin = text_.size();
  text_.resize(begin + kBlockBytes);
  const int64_t count = Take(bytes_->Read(kBlockBytes, &text_[begin]));
  text_.resize(begin + count);
  at_end_ = count < kBlockBytes;
  bytes_read_ += count;
  if (bytes_read_ > std::max(kAlwaysAllowedBytes, kMaxExpansion * file_->position())) {
    return absl::ResourceExhaustedError(
        absl::StrCat("expands to more than the limit of ", kMaxExpansion,
                     " times its size; if it is a table, decompress it first"));
  }
  return decoder_ == nullptr ? absl::OkStatus() : decoder_->Decode(begin, at_end_, text_);
}

}  // namespace larder
