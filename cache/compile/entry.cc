#include "cache/compile/entry.h"

#include <bit>
#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/sha256.h"

namespace larder::compile_cache_internal {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "LARDERCE";
constexpr uint32_t kVersion = 1;
constexpr size_t kMaxItems = 1 << 16;  // The limit on key parts, and also on sections.

void PutNumber(size_t number, std::string& out) {
  const auto narrow = static_cast<uint32_t>(number);
  out.append(reinterpret_cast<const char*>(&narrow), sizeof(narrow));
}

void PutString(std::string_view text, std::string& out) {
  PutNumber(text.size(), out);
  out += text;
}

// Reads the fields of an entry in order. After a failure, it yields zeros and empty strings.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool AtEnd() const { return rest_.empty(); }
  void Require(bool condition) { ok_ = ok_ && condition; }

  template <typename T>
  T Fixed() {
    T value{};
    if (const std::string_view bytes = Take(sizeof(T)); ok_) {
      std::memcpy(&value, bytes.data(), sizeof(T));
    }
    return value;
  }

  std::string String() { return std::string(Take(Fixed<uint32_t>())); }

 private:
  std::string_view Take(size_t size) {
    Require(size <= rest_.size());
    if (!ok_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
  bool ok_ = true;
};

// A count, then that many names in rising order, each followed by its value.
template <typename Map, typename ReadValue>
Map ReadNamedItems(Reader& reader, ReadValue read_value) {
  Map items;
  const auto count = reader.Fixed<uint32_t>();
  reader.Require(count <= kMaxItems);
  while (reader.ok() && items.size() < count) {
    std::string name = reader.String();
    reader.Require(items.empty() || items.rbegin()->first < name);
    items.emplace_hint(items.end(), std::move(name), read_value());
  }
  return items;
}

}  // namespace

absl::StatusOr<std::string> EncodeEntry(const Entry& entry) {
  if (entry.key.parts().size() > kMaxItems || entry.sections.size() > kMaxItems) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the entry has more than ", kMaxItems, " key parts or sections"));
  }
  std::string out(kMagic);
  PutNumber(kVersion, out);
  PutString(entry.label, out);
  PutNumber(entry.key.parts().size(), out);
  for (const auto& [name, part] : entry.key.parts()) {
    PutString(name, out);
    out += part.digest.view();
    PutString(part.preview, out);
  }
  PutNumber(entry.sections.size(), out);
  for (const auto& [name, contents] : entry.sections) {
    PutString(name, out);
    PutString(contents, out);
  }
  if (out.size() + Sha256Digest::kSize > kMaxEntryBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the entry is longer than the limit of ", kMaxEntryBytes, " bytes"));
  }
  out += Sha256Of(out).view();
  return out;
}

absl::StatusOr<Entry> DecodeEntry(std::string_view bytes) {
  if (bytes.size() < kMagic.size() + sizeof(kVersion) + Sha256Digest::kSize) {
    return absl::DataLossError("the entry is truncated");
  }
  if (!bytes.starts_with(kMagic)) return absl::DataLossError("not a compile cache entry");
  const std::string_view covered = bytes.substr(0, bytes.size() - Sha256Digest::kSize);
  Reader reader(covered.substr(kMagic.size()));
  if (const auto version = reader.Fixed<uint32_t>(); version != kVersion) {
    return absl::UnimplementedError(
        absl::StrCat("the entry has format version ", version, ", not ", kVersion));
  }
  if (Sha256Of(covered).view() != bytes.substr(covered.size())) {
    return absl::DataLossError("the entry does not match its checksum");
  }
  Entry entry;
  entry.label = reader.String();
  entry.key = CompileKey(ReadNamedItems<CompileKey::Parts>(reader, [&] {
    return CompileKey::Part{.digest = reader.Fixed<Sha256Digest>(), .preview = reader.String()};
  }));
  entry.sections = ReadNamedItems<Sections>(reader, [&] { return reader.String(); });
  if (!reader.ok() || !reader.AtEnd()) return absl::DataLossError("the entry is malformed");
  return entry;
}

}  // namespace larder::compile_cache_internal
