#include "flow/graph/onnx/skeleton.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::graph {
namespace {

// Anything smaller is copied without a look inside.
constexpr int64_t kLargeField = 1024;
constexpr int64_t kWindowBytes = int64_t{16} << 10;
constexpr int64_t kMaxSkeletonBytes = int64_t{512} << 20;
constexpr int kMaxNesting = 96;
constexpr int kLongestVarint = 10;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// The messages of onnx.proto that can lead to a tensor, and the numbers of the fields that do.
enum class Message : uint8_t { kModel, kGraph, kFunction, kNode, kAttribute, kTensor };

struct Link {
  Message parent;
  uint64_t field;
  Message child;
};

constexpr std::array<Link, 8> kLinks = {{
    {Message::kModel, 7, Message::kGraph},
    {Message::kModel, 25, Message::kFunction},
    {Message::kGraph, 1, Message::kNode},
    {Message::kGraph, 5, Message::kTensor},
    {Message::kFunction, 7, Message::kNode},
    {Message::kNode, 5, Message::kAttribute},
    {Message::kAttribute, 5, Message::kTensor},
    {Message::kAttribute, 6, Message::kGraph},
}};

// Fields of TensorProto. Packed floats and doubles have the same bytes as raw data.
constexpr uint64_t kFloatData = 4;
constexpr uint64_t kRawData = 9;
constexpr uint64_t kDoubleData = 10;
constexpr uint64_t kExternalData = 13;
constexpr uint64_t kDataLocation = 14;
constexpr uint64_t kExternal = 1;

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void AppendDelimited(uint64_t field, std::string_view bytes, std::string& out) {
  AppendVarint(field << 3 | kDelimited, out);
  AppendVarint(bytes.size(), out);
  out += bytes;
}

void AppendReference(int64_t offset, int64_t length, std::string& tensor) {
  const auto append_entry = [&](std::string_view key, std::string_view value) {
    std::string entry;
    AppendDelimited(1, key, entry);
    AppendDelimited(2, value, entry);
    AppendDelimited(kExternalData, entry, tensor);
  };
  append_entry("location", kOwnFile);
  append_entry("offset", absl::StrCat(offset));
  append_entry("length", absl::StrCat(length));
  AppendVarint(kDataLocation << 3 | kVarint, tensor);
  AppendVarint(kExternal, tensor);
}

// What a file that starts with these bytes is, if it is something often mistaken for a model.
std::optional<std::string_view> Lookalike(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kSignatures = {{
      {"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"},
      {"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint"},
      {"\x1f\x8b", "compressed with gzip"},
      {"\x89HDF", "an HDF5 file"},
      {"<!DOCTYPE", "a web page"},
      {"ir_version", "in protobuf's text format"},
  }};
  if (start.empty()) return "empty";
  for (const auto& [signature, what] : kSignatures) {
    if (start.starts_with(signature)) return what;
  }
  return std::nullopt;
}

class Walker {
 public:
  explicit Walker(const File& file) : file_(file) {}

  absl::StatusOr<std::string> Run() {
    LARDER_ASSIGN_OR_RETURN(const std::string_view start, Peek(32));
    if (const std::optional<std::string_view> what = Lookalike(start)) {
      return absl::InvalidArgumentError(absl::StrCat("not an ONNX model: the file is ", *what));
    }
    // Writers put the IR version first, in a byte of its own.
    begins_as_model_ = start[0] == (1 << 3 | kVarint);
    std::string skeleton;
    LARDER_RETURN_IF_ERROR(Walk(Message::kModel, file_.size(), 0, skeleton));
    return skeleton;
  }

 private:
  // Up to `size` bytes at the position; fewer only at the end of the file.
  absl::StatusOr<std::string_view> Peek(int64_t size) {
    size = std::min(size, file_.size() - position_);
    if (position_ < window_start_ || position_ + size > window_start_ + std::ssize(window_)) {
      window_start_ = position_;
      window_.resize(std::min(std::max(size, kWindowBytes), file_.size() - position_));
      LARDER_RETURN_IF_ERROR(file_.ReadAt(position_, window_.size(), window_.data()));
    }
    return std::string_view(window_).substr(position_ - window_start_, size);
  }

  absl::Status Malformed(bool past_the_end) const {
    if (!begins_as_model_) return absl::InvalidArgumentError("not an ONNX model");
    return absl::DataLossError(
        past_the_end ? absl::StrCat("the model is truncated after ", file_.size(), " bytes")
                     : absl::StrCat("the model is damaged near byte ", position_));
  }

  absl::StatusOr<uint64_t> ReadVarint() {
    LARDER_ASSIGN_OR_RETURN(const std::string_view bytes, Peek(kLongestVarint));
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size(); ++i) {
      const auto byte = static_cast<uint8_t>(bytes[i]);
      value |= uint64_t{byte & 0x7fU} << (7 * i);
      if (byte < 0x80) {
        position_ += static_cast<int64_t>(i) + 1;
        return value;
      }
    }
    return Malformed(bytes.size() < kLongestVarint);
  }

  // How many bytes of the field are left after this call.
  absl::StatusOr<uint64_t> ReadLength(uint64_t tag) {
    switch (tag >> 3 == 0 ? -1 : static_cast<int>(tag & 7)) {
      case kVarint:
        LARDER_RETURN_IF_ERROR(ReadVarint().status());
        return 0;
      case kFixed64:
        return 8;
      case kFixed32:
        return 4;
      case kDelimited:
        return ReadVarint();
      default:
        return Malformed(false);
    }
  }

  absl::Status Walk(Message message, int64_t end, int depth, std::string& out) {
    if (depth > kMaxNesting) return absl::ResourceExhaustedError("subgraphs are nested too deeply");
    while (position_ < end) {
      const int64_t start = position_;
      LARDER_ASSIGN_OR_RETURN(const uint64_t tag, ReadVarint());
      LARDER_ASSIGN_OR_RETURN(const uint64_t length, ReadLength(tag));
      if (position_ > end || std::cmp_greater(length, end - position_))
        return Malformed(depth == 0);
      const int64_t field_end = position_ + static_cast<int64_t>(length);
      LARDER_RETURN_IF_ERROR(TakeField(message, tag >> 3, start, field_end, depth, out));
      position_ = field_end;
    }
    return absl::OkStatus();
  }

  // The position is at the field's contents.
  absl::Status TakeField(Message message, uint64_t field, int64_t start, int64_t end, int depth,
                         std::string& out) {
    const bool large = end - position_ >= kLargeField;
    if (large && message == Message::kTensor &&
        (field == kRawData || field == kFloatData || field == kDoubleData)) {
      AppendReference(position_, end - position_, out);
      return absl::OkStatus();
    }
    for (const Link& link : kLinks) {
      if (!large || link.parent != message || link.field != field) continue;
      std::string child;
      LARDER_RETURN_IF_ERROR(Walk(link.child, end, depth + 1, child));
      AppendDelimited(field, child, out);
      return absl::OkStatus();
    }
    copied_ += end - start;
    if (copied_ > kMaxSkeletonBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the model has more than ", kMaxSkeletonBytes >> 20, " MiB besides raw tensor data"));
    }
    position_ = start;
    LARDER_ASSIGN_OR_RETURN(const std::string_view bytes, Peek(end - start));
    out += bytes;
    return absl::OkStatus();
  }

  const File& file_;
  int64_t position_ = 0;
  int64_t copied_ = 0;
  bool begins_as_model_ = false;
  int64_t window_start_ = 0;
  std::string window_;
};

}  // namespace

absl::StatusOr<std::string> ReadSkeleton(const File& file) { return Walker(file).Run(); }

}  // namespace larder::graph
