// The file, version 1. A number is one of protobuf's varints, and a string is its length, as a
// number, and then its bytes.
//
//   "LarderHotIds"
//   the version, a number
//   for each table, in the order of their names: its name and its packed list, two strings
//   the SHA-256 digest of all the above
//
// A packed list has an entry for each id, in ascending order as unsigned numbers. An entry holds
// the id's gap, which is how many ids were skipped since the previous entry or since 0. The entry's
// first byte has the uses in bits 0 to 3, and the gap's lowest bits in bits 4 to 6. If bit 7 is
// set, the rest of the gap follows as a number.

#include "flow/model/hot_ids/hot_ids.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/numbers/most_used.h"
#include "base/sha256.h"
#include "base/status.h"
#include "google/protobuf/io/coded_stream.h"

namespace larder {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr std::string_view kMagic = "LarderHotIds";
constexpr uint64_t kVersion = 1;
constexpr int kMaxNumberBytes = 10;
constexpr size_t kMaxFileBytes = size_t{1} << 30;

constexpr int kUsesBits = 4;
constexpr int kLowGapBits = 3;
constexpr unsigned kLowGapMask = (1U << kLowGapBits) - 1;
constexpr unsigned kGapContinues = 0x80;

// Unpadded, because a large table has tens of millions of these to sort.
struct [[gnu::packed]] Entry {
  uint64_t id;
  uint8_t uses;
};

void AppendNumber(uint64_t number, std::string& out) {
  std::array<uint8_t, kMaxNumberBytes> bytes;
  const uint8_t* const end = CodedOutputStream::WriteVarint64ToArray(number, bytes.data());
  out.append(reinterpret_cast<const char*>(bytes.data()), end - bytes.data());
}

void AppendString(std::string_view text, std::string& out) {
  AppendNumber(text.size(), out);
  out += text;
}

CodedInputStream StreamOf(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

bool ReadString(CodedInputStream& stream, std::string& text) {
  uint64_t size = 0;
  return stream.ReadVarint64(&size) && std::cmp_less_equal(size, stream.BytesUntilLimit()) &&
         stream.ReadString(&text, static_cast<int>(size));
}

// Steps through a packed list, which must outlive the cursor.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes), stream_(StreamOf(bytes)) { Next(); }

  // True after the last entry, and also at a damaged entry.
  bool done() const { return done_; }
  bool damaged() const { return damaged_; }
  const Entry& entry() const { return entry_; }

  void Next() {
    const size_t position = stream_.CurrentPosition();
    if (position < bytes_.size()) damaged_ = !ReadAt(position);
    done_ = position == bytes_.size() || damaged_;
  }

 private:
  bool ReadAt(size_t position) {
    constexpr uint64_t kLastId = std::numeric_limits<uint64_t>::max();
    const auto first = static_cast<uint8_t>(bytes_[position]);
    if (!stream_.Skip(1)) return false;
    uint64_t high = 0;
    if ((first & kGapContinues) != 0 && !stream_.ReadVarint64(&high)) return false;
    const uint64_t gap = high << kLowGapBits | (first >> kUsesBits & kLowGapMask);
    const uint64_t id = position == 0 ? gap : entry_.id + 1 + gap;
    if (high > kLastId >> kLowGapBits || (position > 0 && id <= entry_.id)) return false;
    entry_ = {id, static_cast<uint8_t>(first & HotIds::kMaxUses)};
    return true;
  }

  std::string_view bytes_;
  CodedInputStream stream_;
  Entry entry_ = {};
  bool done_ = false;
  bool damaged_ = false;
};

// Visits each id of a list once, in ascending order, with the highest of its uses.
void VisitInOrder(const HotIds::List& list, absl::FunctionRef<void(Entry)> visit) {
  // If a dense table has this many ids or fewer for each id in the list, an array with a byte for
  // each of the table's ids puts the list in order several times as fast as sorting does.
  constexpr uint64_t kMaxSpread = 12;
  uint64_t last = 0;
  for (const int64_t id : list.ids) last = std::max<uint64_t>(last, id);
  if (last < kMaxSpread * list.ids.size()) {
    std::vector<int8_t> uses(last + 1, -1);
    for (size_t i = 0; i < list.ids.size(); ++i)
      uses[list.ids[i]] = std::max(uses[list.ids[i]], static_cast<int8_t>(list.uses[i]));
    for (uint64_t id = 0; id <= last; ++id) {
      if (uses[id] >= 0) visit({id, static_cast<uint8_t>(uses[id])});
    }
    return;
  }
  std::vector<Entry> entries(list.ids.size());
  for (size_t i = 0; i < entries.size(); ++i)
    entries[i] = {static_cast<uint64_t>(list.ids[i]), list.uses[i]};
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.id != b.id ? a.id < b.id : a.uses > b.uses;
  });
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i == 0 || entries[i].id != entries[i - 1].id) visit(entries[i]);
  }
}

// Visits each id of two packed lists once, in ascending order, with the uses that TopUpFrom gives.
void VisitBoth(std::string_view newer_bytes, std::string_view older_bytes,
               absl::FunctionRef<void(Entry entry, bool is_in_newer)> visit) {
  Cursor newer(newer_bytes);
  Cursor older(older_bytes);
  while (!newer.done() || !older.done()) {
    const bool in_newer = older.done() || (!newer.done() && newer.entry().id <= older.entry().id);
    Entry entry = in_newer ? newer.entry() : Entry{older.entry().id, 0};
    if (in_newer) newer.Next();
    if (!older.done() && older.entry().id == entry.id) {
      if (older.entry().uses > entry.uses) entry.uses = older.entry().uses - 1;
      older.Next();
    }
    visit(entry, in_newer);
  }
}

template <typename Counts>
int64_t Total(const Counts& counts) {
  return std::reduce(counts.begin(), counts.end(), int64_t{0});
}

}  // namespace

// Builds a packed list from entries whose ids ascend strictly.
class HotIds::Packer {
 public:
  void Append(Entry entry) {
    const uint64_t gap = entry.id - std::exchange(next_id_, entry.id + 1);
    const uint64_t high = gap >> kLowGapBits;
    packed_.bytes += static_cast<char>(entry.uses | (gap & kLowGapMask) << kUsesBits |
                                       (high != 0 ? kGapContinues : 0));
    if (high != 0) AppendNumber(high, packed_.bytes);
    ++packed_.histogram[entry.uses];
  }

  Packed Finish() {
    packed_.bytes.shrink_to_fit();
    return std::move(packed_);
  }

 private:
  Packed packed_;
  uint64_t next_id_ = 0;
};

void HotIds::Set(const std::string& table, List list) {
  CHECK_EQ(list.ids.size(), list.uses.size());
  Histogram histogram{};
  for (uint8_t& uses : list.uses) {
    uses = std::min<uint8_t>(uses, kMaxUses);
    ++histogram[uses];
  }
  MostUsed most_used(histogram, kMaxIds);
  size_t kept = 0;
  for (size_t i = 0; i < list.ids.size(); ++i) {
    if (!most_used.Takes(list.uses[i])) continue;
    list.ids[kept] = list.ids[i];
    list.uses[kept++] = list.uses[i];
  }
  list.ids.resize(kept);
  list.uses.resize(kept);
  Packer packer;
  VisitInOrder(list, [&](Entry entry) { packer.Append(entry); });
  tables_[table] = packer.Finish();
}

HotIds::List HotIds::Get(std::string_view table) const {
  List list;
  const auto found = tables_.find(table);
  if (found == tables_.end()) return list;
  list.ids.reserve(Total(found->second.histogram));
  list.uses.reserve(list.ids.capacity());
  for (Cursor cursor(found->second.bytes); !cursor.done(); cursor.Next()) {
    list.ids.push_back(static_cast<int64_t>(cursor.entry().id));
    list.uses.push_back(cursor.entry().uses);
  }
  return list;
}

std::vector<std::string> HotIds::tables() const {
  std::vector<std::string> names;
  for (const auto& [name, packed] : tables_) names.push_back(name);
  return names;
}

int64_t HotIds::size() const {
  int64_t ids = 0;
  for (const auto& [name, packed] : tables_) ids += Total(packed.histogram);
  return ids;
}

void HotIds::KeepMostUsed(int64_t max_ids) {
  const int64_t ids = size();
  if (ids == 0 || ids <= max_ids) return;
  for (auto& [name, packed] : tables_) {
    MostUsed most_used(packed.histogram,
                       Total(packed.histogram) * std::max<int64_t>(max_ids, 0) / ids);
    Packer packer;
    for (Cursor cursor(packed.bytes); !cursor.done(); cursor.Next()) {
      if (most_used.Takes(cursor.entry().uses)) packer.Append(cursor.entry());
    }
    packed = packer.Finish();
  }
}

void HotIds::TopUpFrom(const HotIds& older) {
  for (auto& [name, packed] : tables_) {
    const auto found = older.tables_.find(name);
    if (found != older.tables_.end()) packed = TopUp(packed, found->second);
  }
  KeepMostUsed(kMaxIds);
}

HotIds::Packed HotIds::TopUp(const Packed& newer, const Packed& older) {
  Histogram only_older{};
  VisitBoth(newer.bytes, older.bytes,
            [&](Entry entry, bool is_in_newer) { only_older[entry.uses] += is_in_newer ? 0 : 1; });
  MostUsed most_used(only_older, Total(older.histogram) - Total(newer.histogram));
  Packer packer;
  VisitBoth(newer.bytes, older.bytes, [&](Entry entry, bool is_in_newer) {
    if (is_in_newer || most_used.Takes(entry.uses)) packer.Append(entry);
  });
  return packer.Finish();
}

void HotIds::Add(std::string_view prefix, HotIds stage) {
  for (auto& [name, packed] : stage.tables_)
    tables_[absl::StrCat(prefix, name)] = std::move(packed);
}

HotIds HotIds::Under(std::string_view prefix) const {
  HotIds stage;
  for (const auto& [name, packed] : tables_) {
    if (name.starts_with(prefix)) stage.tables_[name.substr(prefix.size())] = packed;
  }
  return stage;
}

std::string HotIds::Serialize() const {
  std::string bytes(kMagic);
  AppendNumber(kVersion, bytes);
  for (const auto& [name, packed] : tables_) {
    AppendString(name, bytes);
    AppendString(packed.bytes, bytes);
  }
  bytes += Sha256Of(bytes).view();
  return bytes;
}

absl::StatusOr<HotIds> HotIds::Parse(std::string_view bytes) {
  const absl::Status damaged = absl::DataLossError("the list of hot ids is damaged");
  if (!bytes.starts_with(kMagic)) return absl::DataLossError("not a list of hot ids");
  if (bytes.size() < kMagic.size() + Sha256Digest::kSize || bytes.size() > kMaxFileBytes)
    return damaged;
  const std::string_view body = bytes.substr(0, bytes.size() - Sha256Digest::kSize);
  CodedInputStream stream = StreamOf(body.substr(kMagic.size()));
  uint64_t version = 0;
  if (!stream.ReadVarint64(&version)) return damaged;
  if (version != kVersion) {
    return absl::UnimplementedError(
        absl::StrCat("the list of hot ids has format ", version, ", not ", kVersion));
  }
  if (Sha256Of(body).view() != bytes.substr(body.size())) return damaged;

  HotIds parsed;
  while (stream.BytesUntilLimit() > 0) {
    std::string name;
    Packed packed;
    if (!ReadString(stream, name) || !ReadString(stream, packed.bytes)) return damaged;
    Cursor cursor(packed.bytes);
    for (; !cursor.done(); cursor.Next()) ++packed.histogram[cursor.entry().uses];
    if (cursor.damaged() || !parsed.tables_.emplace(std::move(name), std::move(packed)).second)
      return damaged;
  }
  parsed.KeepMostUsed(kMaxIds);
  return parsed;
}

absl::Status HotIds::Save(const std::string& path) const {
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path, /*mode=*/0600));
  LARDER_RETURN_IF_ERROR(file.Append(Serialize()));
  return file.Commit();
}

absl::StatusOr<HotIds> HotIds::Load(const std::string& path) {
  // Unlike ReadFile, this refuses a pipe, which could block for ever.
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  if (std::cmp_greater(file.size(), kMaxFileBytes))
    return absl::DataLossError(path + ": too long for a list of hot ids");
  std::string bytes(file.size(), '\0');
  LARDER_RETURN_IF_ERROR(file.ReadAt(0, bytes.size(), bytes.data()));
  absl::StatusOr<HotIds> parsed = Parse(bytes);
  if (!parsed.ok()) return Annotate(parsed.status(), path);
  return parsed;
}

}  // namespace larder
