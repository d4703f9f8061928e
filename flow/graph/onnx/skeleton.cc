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

// A field smaller than this is copied without being parsed.
constexpr int64_t kLargeField = 1024;
constexpr int64_t kWindowBytes = int64_t{16} << 10;
constexpr int64_t kMaxSkeletonBytes = int64_t{512} << 20;
constexpr int kMaxNesting = 128;
// A small field can hide further nesting, but each level takes at least two bytes.
static_assert(kDeepestSkeleton >= kMaxNesting + kLargeField / 2);
constexpr int kLongestVarint = 10;
constexpr size_t kLengthBytes = 5;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// The messages of onnx.proto that can lead to a tensor, and the numbers of the fields that do.
enum class MessageKind : uint8_t { kModel, kGraph, kFunction, kNode, kAttribute, kTensor };

struct Link {
  MessageKind parent;
  uint64_t field;
  MessageKind child;
};

constexpr std::array<Link, 8> kLinks = {{
    {MessageKind::kModel, 7, MessageKind::kGraph},
    {MessageKind::kModel, 25, MessageKind::kFunction},
    {MessageKind::kGraph, 1, MessageKind::kNode},
    {MessageKind::kGraph, 5, MessageKind::kTensor},
    {MessageKind::kFunction, 7, MessageKind::kNode},
    {MessageKind::kNode, 5, MessageKind::kAttribute},
    {MessageKind::kAttribute, 5, MessageKind::kTensor},
    {MessageKind::kAttribute, 6, MessageKind::kGraph},
}};

// Fields of TensorProto. Packed floats and doubles have the same bytes as raw data.
constexpr uint64_t kFloatData = 4;
constexpr uint64_t kRawData = 9;
constexpr uint64_t kDoubleData = 10;
constexpr uint64_t kExternalData = 13;
constexpr uint64_t kDataLocation = 14;
constexpr uint64_t kExternal = 1;

struct Field {
  uint64_t number = 0;
  int64_t start = 0;     // The file position of the field's tag.
  int64_t contents = 0;  // The position after the tag and length, or after a varint's value.
  int64_t end = 0;
  uint64_t varint = 0;

  bool IsLarge() const { return end - contents >= kLargeField; }
};

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void AppendDelimited(uint64_t field, std::string_view bytes, std::string& out) {
  AppendVarint(field << 3 | kDelimited, out);
  AppendVarint(bytes.size(), out);
  out += bytes;
}

// Writes, into the room left at `at`, the length of all that follows it, as a padded varint.
void FillInLength(size_t at, std::string& out) {
  size_t length = out.size() - at - kLengthBytes;
  for (size_t i = 0; i < kLengthBytes; ++i, length >>= 7) {
    out[at + i] = static_cast<char>(i + 1 < kLengthBytes ? length | 0x80 : length);
  }
}

void AppendReference(const Field& data, std::string& tensor) {
  const auto append_entry = [&](std::string_view key, std::string_view value) {
    std::string entry;
    AppendDelimited(1, key, entry);
    AppendDelimited(2, value, entry);
    AppendDelimited(kExternalData, entry, tensor);
  };
  append_entry("location", kOwnFile);
  append_entry("offset", absl::StrCat(data.contents));
  append_entry("length", absl::StrCat(data.end - data.contents));
  AppendVarint(kDataLocation << 3 | kVarint, tensor);
  AppendVarint(kExternal, tensor);
}

// If a file that starts with these bytes is something often mistaken for a model, says what it is.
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
    LARDER_RETURN_IF_ERROR(Walk(MessageKind::kModel, file_.size(), 0, skeleton));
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

  // Moves past the next field of a message that ends at `end`.
  absl::StatusOr<Field> NextField(int64_t end) {
    Field field{.start = position_};
    LARDER_ASSIGN_OR_RETURN(const uint64_t tag, ReadVarint());
    field.number = tag >> 3;
    if (field.number == 0) return Malformed(false);
    uint64_t length = 0;
    if (const uint64_t type = tag & 7; type == kVarint) {
      LARDER_ASSIGN_OR_RETURN(field.varint, ReadVarint());
    } else if (type == kDelimited) {
      LARDER_ASSIGN_OR_RETURN(length, ReadVarint());
    } else if (type == kFixed32 || type == kFixed64) {
      length = type == kFixed32 ? 4 : 8;
    } else {
      return Malformed(false);
    }
    if (position_ > end || std::cmp_greater(length, end - position_)) {
      return Malformed(end == file_.size());
    }
    field.contents = position_;
    field.end = position_ += static_cast<int64_t>(length);
    return field;
  }

  absl::Status Walk(MessageKind message, int64_t end, int depth, std::string& out) {
    if (depth > kMaxNesting) return absl::ResourceExhaustedError("subgraphs are nested too deeply");
    if (message == MessageKind::kTensor) return WalkTensor(end, out);
    while (position_ < end) {
      LARDER_ASSIGN_OR_RETURN(const Field field, NextField(end));
      const auto link = std::ranges::find_if(kLinks, [&](const Link& link) {
        return link.parent == message && link.field == field.number;
      });
      if (!field.IsLarge() || link == kLinks.end()) {
        LARDER_RETURN_IF_ERROR(Copy(field, out));
        continue;
      }
      position_ = field.contents;
      AppendVarint(field.number << 3 | kDelimited, out);
      const size_t length_at = out.size();
      out.append(kLengthBytes, '\0');
      LARDER_RETURN_IF_ERROR(Walk(link->child, field.end, depth + 1, out));
      FillInLength(length_at, out);
    }
    return absl::OkStatus();
  }

  absl::Status WalkTensor(int64_t end, std::string& out) {
    std::optional<Field> data;
    bool external = false;
    while (position_ < end) {
      LARDER_ASSIGN_OR_RETURN(const Field field, NextField(end));
      if (field.number == kDataLocation) external = field.varint == kExternal;
      if (field.IsLarge() &&
          (field.number == kRawData || field.number == kFloatData || field.number == kDoubleData)) {
        data = field;
      } else {
        LARDER_RETURN_IF_ERROR(Copy(field, out));
      }
    }
    // The reference comes last, to override the explicit default location that `onnx.load` leaves
    // behind.
    if (data.has_value() && !external) AppendReference(*data, out);
    return absl::OkStatus();
  }

  absl::Status Copy(const Field& field, std::string& out) {
    copied_ += field.end - field.start;
    if (copied_ > kMaxSkeletonBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the model has more than ", kMaxSkeletonBytes >> 20, " MiB besides raw tensor data"));
    }
    position_ = field.start;
    LARDER_ASSIGN_OR_RETURN(const std::string_view bytes, Peek(field.end - field.start));
    out += bytes;
    position_ = field.end;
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
