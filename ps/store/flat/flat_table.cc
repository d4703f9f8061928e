#include "ps/store/flat/flat_table.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/status.h"

namespace larder::ps {
namespace {

// A new run absorbs the run before it unless that is this many times as large.
constexpr int64_t kRunGrowth = 4;
// A bulk load merges only to bound the memory of its last merge.
constexpr size_t kRunsPerLoadMerge = 512;
constexpr size_t kIdsPerLookup = 1024;
constexpr int64_t kBytesPerIndexedId = 17;

}  // namespace

FlatTable::FlatTable(TableSchema schema, size_t index, const TableRoot& root, TableSpace& space)
    : RowStore(schema),
      layout_{.tag = index, .size = schema.record_size(), .stores_id = schema.keyed},
      space_(space),
      start_(root.start),
      packed_(root.packed),
      numbered_(root.numbered) {
  for (const RunRoot& run : root.runs)
    runs_.push_back(std::make_unique<IndexRun>(space.file, run, space.levels));
}

absl::Status FlatTable::KeepLevels() {
  const std::scoped_lock lock(mutex_);
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run)
    LARDER_RETURN_IF_ERROR((*run)->KeepLevel());
  return absl::OkStatus();
}

absl::Status FlatTable::Read(absl::Span<RowRef> rows) {
  std::vector<IndexEntry> entries;
  std::vector<RecordRead> reads;
  for (size_t first = 0; first < rows.size(); first += kIdsPerLookup) {
    const absl::Span<RowRef> part = rows.subspan(first, kIdsPerLookup);
    entries.resize(part.size());
    for (size_t i = 0; i < part.size(); ++i) entries[i] = {static_cast<uint64_t>(part[i].id)};
    LARDER_RETURN_IF_ERROR(Find(absl::MakeSpan(entries)));
    reads.clear();
    reads.reserve(part.size());
    for (size_t i = 0; i < part.size(); ++i) {
      part[i].found = entries[i].offset != kNoOffset && entries[i].offset != kErased;
      if (part[i].found) reads.push_back({part[i].id, entries[i].offset, part[i].data});
    }
    LARDER_RETURN_IF_ERROR(space_.file->Read(layout_, absl::MakeSpan(reads)));
  }
  return absl::OkStatus();
}

absl::Status FlatTable::Find(absl::Span<IndexEntry> wanted) const {
  const std::shared_lock lock(mutex_);
  std::vector<IndexEntry*> open;
  open.reserve(wanted.size());
  for (const IndexEntry& entry : wanted) recent_.prefetch(entry.id);
  for (IndexEntry& entry : wanted) {
    if (const auto found = recent_.find(entry.id); found != recent_.end()) {
      entry.offset = found->second;
    } else {
      open.push_back(&entry);
    }
  }
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
    LARDER_RETURN_IF_ERROR((*run)->Find(open));
    std::erase_if(open, [](const IndexEntry* entry) { return entry->offset != kNoOffset; });
  }
  for (IndexEntry* const entry : open) {
    if (std::cmp_less(entry->id, numbered_))
      entry->offset = start_ + static_cast<int64_t>(entry->id) * layout_.stride();
  }
  return absl::OkStatus();
}

absl::Status FlatTable::Scan(Visit visit) {
  std::shared_lock lock(mutex_);
  // Keys that were imported in random order are much faster to read in the order of the file. That
  // is possible if no record was ever replaced.
  const bool in_file_order = space_.read_only && layout_.stores_id && runs_.size() == 1 &&
                             numbered_ == 0 && CountInRuns() == packed_;
  std::vector<EntrySource> sources =
      in_file_order ? std::vector{FirstRecords(packed_)} : Sources(0, /*with_numbered=*/true);
  lock.unlock();
  return VisitRecords(std::move(sources),
                      in_file_order ? RecordFile::Ids::kStored : RecordFile::Ids::kGiven, visit);
}

absl::Status FlatTable::VisitRecords(std::vector<EntrySource> sources, RecordFile::Ids ids,
                                     Visit visit) const {
  const size_t step = layout_.records_per_block();
  std::vector<std::byte> records;
  std::vector<RecordRead> reads;
  std::vector<RowRef> block;
  return MergeEntries(std::move(sources), [&](absl::Span<const IndexEntry> entries) {
    for (size_t first = 0; first < entries.size(); first += step) {
      const absl::Span<const IndexEntry> part = entries.subspan(first, step);
      records.resize(std::max(records.size(), part.size() * layout_.size));
      reads.clear();
      for (const IndexEntry& entry : part) {
        if (entry.offset == kErased) continue;
        reads.push_back({static_cast<int64_t>(entry.id), entry.offset,
                         records.data() + reads.size() * layout_.size});
      }
      if (reads.empty()) continue;
      LARDER_RETURN_IF_ERROR(space_.file->Read(layout_, absl::MakeSpan(reads), ids));
      block.clear();
      for (const RecordRead& read : reads) block.push_back({read.id, read.to, true});
      LARDER_RETURN_IF_ERROR(visit(block));
    }
    return absl::OkStatus();
  });
}

absl::Status FlatTable::Write(absl::Span<const RowRef> rows) {
  if (space_.read_only) return RowStore::Write(rows);
  LARDER_RETURN_IF_ERROR(CheckIds(rows));
  const size_t step = layout_.records_per_block();
  for (size_t first = 0; first < rows.size(); first += step) {
    const absl::Span<const RowRef> part = rows.subspan(first, step);
    LARDER_ASSIGN_OR_RETURN(const int64_t offset, space_.file->Append(layout_, part));
    LARDER_RETURN_IF_ERROR(Index(part, offset));
  }
  return absl::OkStatus();
}

absl::Status FlatTable::Index(absl::Span<const RowRef> rows, int64_t offset) {
  const std::scoped_lock lock(mutex_);
  if (packed_ == 0) start_ = offset;
  const bool adjoins =
      packed_ != TableRoot::kScattered && offset == start_ + packed_ * layout_.stride();
  bool in_order = adjoins && numbered_ == packed_;
  for (int64_t i = 0; in_order && i < std::ssize(rows); ++i) in_order = rows[i].id == numbered_ + i;
  packed_ = adjoins ? packed_ + std::ssize(rows) : TableRoot::kScattered;
  if (in_order) {
    numbered_ = packed_;
    return absl::OkStatus();
  }
  const int64_t before = std::ssize(recent_);
  for (const RowRef& row : rows) recent_.prefetch(static_cast<uint64_t>(row.id));
  for (const RowRef& row : rows) {
    recent_[static_cast<uint64_t>(row.id)] = offset;
    offset += layout_.stride();
  }
  return CountRecent(std::ssize(recent_) - before);
}

absl::Status FlatTable::Erase(absl::Span<const int64_t> ids) {
  if (space_.read_only) return RowStore::Write({});
  if (ids.empty()) return absl::OkStatus();
  const std::scoped_lock lock(mutex_);
  // A record that became a numbered one would be hidden by these entries.
  packed_ = TableRoot::kScattered;
  const int64_t before = std::ssize(recent_);
  for (const int64_t id : ids) recent_[static_cast<uint64_t>(id)] = kErased;
  return CountRecent(std::ssize(recent_) - before);
}

absl::Status FlatTable::CountRecent(int64_t added) {
  const int64_t total = space_.recent += added;
  return total > space_.max_recent && std::ssize(recent_) >= space_.min_run ? EmptyRecent()
                                                                            : absl::OkStatus();
}

absl::StatusOr<TableRoot> FlatTable::Save() {
  if (space_.scratch != nullptr) LARDER_RETURN_IF_ERROR(Consolidate().status());
  const std::scoped_lock lock(mutex_);
  if (!recent_.empty()) LARDER_RETURN_IF_ERROR(EmptyRecent());
  TableRoot root{.start = start_, .packed = packed_, .numbered = numbered_};
  for (const auto& run : runs_) root.runs.push_back(run->root());
  return root;
}

absl::StatusOr<int64_t> FlatTable::Consolidate() {
  const std::scoped_lock lock(mutex_);
  const bool is_one_run =
      runs_.size() == 1 && numbered_ == 0 && &runs_[0]->file() == space_.file.get();
  if (!recent_.empty() || !(runs_.empty() || is_one_run)) {
    if (space_.read_only) return absl::DataLossError(space_.file->path() + " was never sealed");
    LARDER_RETURN_IF_ERROR(MergeInto(space_.file, 0, /*with_numbered=*/true));
  }
  return numbered_ + CountInRuns();
}

int64_t FlatTable::LiveBytes() const {
  const std::shared_lock lock(mutex_);
  const int64_t indexed = CountInRuns() + std::ssize(recent_);
  const int64_t records =
      schema().keyed ? numbered_ + indexed : std::min(numbered_ + indexed, schema().rows);
  return records * layout_.stride() + indexed * kBytesPerIndexedId;
}

int64_t FlatTable::CountInRuns() const {
  int64_t count = 0;
  for (const auto& run : runs_) count += run->root().count;
  return count;
}

EntrySource FlatTable::FirstRecords(int64_t count) const {
  return [count, start = start_, stride = layout_.stride(),
          next = int64_t{0}](std::vector<IndexEntry>& block) mutable {
    block.clear();
    for (; next < count && block.size() < kIdsPerLookup; ++next)
      block.push_back({static_cast<uint64_t>(next), start + next * stride});
    return absl::OkStatus();
  };
}

std::vector<EntrySource> FlatTable::Sources(size_t first_run, bool with_numbered) const {
  std::vector<EntrySource> sources;
  if (with_numbered) sources.push_back(FirstRecords(numbered_));
  for (size_t i = first_run; i < runs_.size(); ++i) sources.push_back(runs_[i]->Entries());
  std::vector<IndexEntry> recent;
  recent.reserve(recent_.size());
  for (const auto& [id, offset] : recent_) recent.push_back({id, offset});
  std::ranges::sort(recent, {}, &IndexEntry::id);
  sources.push_back(SourceOfEntries(std::move(recent)));
  return sources;
}

absl::Status FlatTable::EmptyRecent() {
  size_t first = runs_.size();
  for (int64_t count = std::ssize(recent_);
       first > 0 && runs_[first - 1]->root().count < kRunGrowth * count;) {
    count += runs_[--first]->root().count;
  }
  // A keyed table's records are numbered only by chance. Kept apart, they would keep the entries of
  // all erased ids for good.
  if (space_.scratch == nullptr)
    return MergeInto(space_.file, first, /*with_numbered=*/first == 0 && schema().keyed);
  if (runs_.size() - first < kRunsPerLoadMerge) first = runs_.size();
  return MergeInto(space_.scratch, first, /*with_numbered=*/false);
}

absl::Status FlatTable::MergeInto(const std::shared_ptr<RecordFile>& file, size_t first_run,
                                  bool with_numbered) {
  const bool has_older_ids = first_run > 0 || (numbered_ > 0 && !with_numbered);
  LARDER_ASSIGN_OR_RETURN(const RunRoot root,
                          IndexRun::Write(*file, Sources(first_run, with_numbered), has_older_ids));
  if (with_numbered) numbered_ = 0;
  space_.recent -= std::ssize(std::exchange(recent_, {}));
  runs_.resize(first_run);
  if (root.count == 0) return absl::OkStatus();
  runs_.push_back(std::make_unique<IndexRun>(file, root, space_.levels));
  return runs_.back()->KeepLevel();
}

}  // namespace larder::ps
