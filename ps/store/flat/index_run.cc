#include "ps/store/flat/index_run.h"

#include <algorithm>
#include <array>

#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// With its count and checksum, a node then fits in 512 bytes.
constexpr size_t kNodeEntries = 31;
constexpr size_t kNodesPerRead = 16;
constexpr size_t kEntriesPerBlock = 256 * kNodeEntries;

struct Node {
  absl::Span<const IndexEntry> used() const { return {entries.data(), count}; }

  std::array<IndexEntry, kNodeEntries> entries;
  uint64_t count = 0;
};

// The layout of the nodes that hold a level's entries. A node's id is its first entry's id. Tables
// take their tags from the other end of the range.
RecordLayout NodeLayout(size_t level) { return {.tag = ~uint64_t{level}, .size = sizeof(Node)}; }

int64_t EntriesAt(size_t level, int64_t count) {
  for (; level > 0; --level) count = CeilDiv(count, kNodeEntries);
  return count;
}

size_t TopLevel(int64_t count) {
  size_t level = 0;
  while (EntriesAt(level, count) > 1) ++level;
  return level;
}

// Reads the nodes of `level` that `parents` point to.
absl::StatusOr<std::vector<Node>> ReadNodes(const RecordFile& file, size_t level,
                                            absl::Span<const IndexEntry> parents) {
  std::vector<Node> nodes(parents.size());
  std::vector<RecordRead> reads(parents.size());
  for (size_t i = 0; i < parents.size(); ++i) {
    reads[i] = {static_cast<int64_t>(parents[i].id), parents[i].offset,
                reinterpret_cast<std::byte*>(&nodes[i])};
  }
  LARDER_RETURN_IF_ERROR(file.Read(NodeLayout(level), absl::MakeSpan(reads)));
  for (const Node& node : nodes) {
    if (node.count == 0 || node.count > kNodeEntries)
      return absl::DataLossError(file.path() + ": an index is damaged");
  }
  return nodes;
}

// Builds a tree from the bottom up, holding at most a block of each level.
class TreeWriter {
 public:
  explicit TreeWriter(RecordFile& file) : file_(file) {}

  absl::Status Add(size_t level, IndexEntry entry) {
    if (level == levels_.size()) levels_.emplace_back();
    levels_[level].push_back(entry);
    return levels_[level].size() == kEntriesPerBlock ? WriteNodes(level) : absl::OkStatus();
  }

  absl::StatusOr<IndexEntry> Finish() {
    for (size_t level = 0; level + 1 < levels_.size() || levels_[level].size() > 1; ++level)
      LARDER_RETURN_IF_ERROR(WriteNodes(level));
    return levels_.back().front();
  }

 private:
  absl::Status WriteNodes(size_t level) {
    const absl::Span<const IndexEntry> entries = levels_[level];
    if (entries.empty()) return absl::OkStatus();
    std::vector<Node> nodes(CeilDiv(std::ssize(entries), kNodeEntries));
    std::vector<RowRef> records;
    for (Node& node : nodes) {
      const auto own = entries.subspan(records.size() * kNodeEntries, kNodeEntries);
      std::ranges::copy(own, node.entries.begin());
      node.count = own.size();
      records.push_back({static_cast<int64_t>(own[0].id), reinterpret_cast<std::byte*>(&node)});
    }
    levels_[level].clear();
    const RecordLayout layout = NodeLayout(level);
    LARDER_ASSIGN_OR_RETURN(int64_t offset, file_.Append(layout, records));
    for (const Node& node : nodes) {
      LARDER_RETURN_IF_ERROR(Add(level + 1, {node.entries[0].id, offset}));
      offset += layout.stride();
    }
    return absl::OkStatus();
  }

  RecordFile& file_;
  std::vector<std::vector<IndexEntry>> levels_;  // The entries that are in no node yet.
};

// The entries of `level`, given those of the level above.
EntrySource ChildrenOf(EntrySource above, std::shared_ptr<const RecordFile> file, size_t level) {
  return
      [above = std::move(above), file = std::move(file), level, parents = std::vector<IndexEntry>(),
       next = size_t{0}](std::vector<IndexEntry>& block) mutable {
        block.clear();
        if (next >= parents.size()) {
          LARDER_RETURN_IF_ERROR(above(parents));
          next = 0;
        }
        LARDER_ASSIGN_OR_RETURN(
            const std::vector<Node> nodes,
            ReadNodes(*file, level, absl::MakeConstSpan(parents).subspan(next, kNodesPerRead)));
        next += kNodesPerRead;
        for (const Node& node : nodes)
          block.insert(block.end(), node.used().begin(), node.used().end());
        return absl::OkStatus();
      };
}

}  // namespace

EntrySource SourceOfEntries(std::vector<IndexEntry> entries) {
  return [entries = std::move(entries)](std::vector<IndexEntry>& block) mutable {
    block = std::exchange(entries, {});
    return absl::OkStatus();
  };
}

absl::Status MergeEntries(std::vector<EntrySource> sources, EntryVisit visit) {
  struct Head {
    uint64_t id = 0;
    size_t source = 0;
    size_t position = 0;
  };
  const auto comes_later = [](const Head& a, const Head& b) {
    return a.id != b.id ? a.id > b.id : a.source < b.source;
  };
  std::vector<std::vector<IndexEntry>> blocks(sources.size());
  std::vector<Head> heap;
  const auto push = [&](size_t source, size_t position) {
    if (position == blocks[source].size()) {
      LARDER_RETURN_IF_ERROR(sources[source](blocks[source]));
      if (blocks[source].empty()) return absl::OkStatus();
      position = 0;
    }
    heap.push_back({blocks[source][position].id, source, position});
    std::ranges::push_heap(heap, comes_later);
    return absl::OkStatus();
  };
  for (size_t source = 0; source < sources.size(); ++source)
    LARDER_RETURN_IF_ERROR(push(source, 0));

  std::vector<IndexEntry> merged;
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, comes_later);
    const Head head = heap.back();
    heap.pop_back();
    if (merged.empty() || merged.back().id != head.id) {
      if (merged.size() == kEntriesPerBlock) {
        LARDER_RETURN_IF_ERROR(visit(merged));
        merged.clear();
      }
      merged.push_back(blocks[head.source][head.position]);
    }
    LARDER_RETURN_IF_ERROR(push(head.source, head.position + 1));
  }
  return merged.empty() ? absl::OkStatus() : visit(merged);
}

absl::StatusOr<RunRoot> IndexRun::Write(RecordFile& file, std::vector<EntrySource> sources,
                                        bool keep_erased) {
  TreeWriter writer(file);
  RunRoot root;
  LARDER_RETURN_IF_ERROR(MergeEntries(std::move(sources), [&](absl::Span<const IndexEntry> block) {
    for (const IndexEntry& entry : block) {
      if (entry.offset == kErased && !keep_erased) continue;
      LARDER_RETURN_IF_ERROR(writer.Add(0, entry));
      ++root.count;
    }
    return absl::OkStatus();
  }));
  if (root.count == 0) return root;
  LARDER_ASSIGN_OR_RETURN(root.entry, writer.Finish());
  return root;
}

IndexRun::IndexRun(std::shared_ptr<const RecordFile> file, RunRoot root,
                   std::shared_ptr<LevelBudget> budget)
    : file_(std::move(file)),
      root_(root),
      budget_(std::move(budget)),
      kept_level_(TopLevel(root.count)),
      kept_{root.entry} {}

IndexRun::~IndexRun() { budget_->left += bytes_taken_; }

absl::Status IndexRun::KeepLevel() {
  // Each level in memory saves one read, and the upper levels are much the smaller. So level 0
  // leaves a quarter of the budget to the upper levels of other runs.
  const auto take = [&](size_t level) {
    const int64_t bytes = EntriesAt(level, root_.count) * int64_t{sizeof(IndexEntry)};
    int64_t left = budget_->left;
    do {
      if (bytes > (level == 0 ? left - budget_->total / 4 : left / 2)) return false;
    } while (!budget_->left.compare_exchange_weak(left, left - bytes));
    bytes_taken_ += bytes;
    return true;
  };
  if (bytes_taken_ > 0) return absl::OkStatus();
  size_t level = 0;
  while (level < kept_level_ && !take(level)) ++level;
  if (level == kept_level_) return absl::OkStatus();

  std::vector<IndexEntry> entries;
  entries.reserve(EntriesAt(level, root_.count));
  const EntrySource source = Entries(level);
  std::vector<IndexEntry> block;
  do {
    LARDER_RETURN_IF_ERROR(source(block));
    entries.insert(entries.end(), block.begin(), block.end());
  } while (!block.empty());
  kept_ = std::move(entries);
  kept_level_ = level;
  return absl::OkStatus();
}

absl::Status IndexRun::Find(absl::Span<IndexEntry* const> wanted) const {
  // Each search is at the last entry that is not above its id. The searches take their steps
  // together and without branches, so that their cache misses overlap.
  struct Search {
    IndexEntry* wanted;
    uint64_t id;
    const IndexEntry* at;
  };
  std::vector<Search> searches;
  searches.reserve(wanted.size());
  for (IndexEntry* const each : wanted) {
    if (each->id >= root_.entry.id) searches.push_back({each, each->id, kept_.data()});
  }
  for (size_t size = kept_.size(); size > 1; size -= size / 2) {
    for (Search& search : searches) search.at += (search.at[size / 2].id <= search.id) * (size / 2);
  }

  std::vector<Node> nodes;
  for (size_t level = kept_level_; level-- > 0;) {
    // Ascending ids share their nodes.
    std::vector<IndexEntry> parents;
    std::vector<size_t> node_of;
    for (const Search& search : searches) {
      if (parents.empty() || parents.back().id != search.at->id) parents.push_back(*search.at);
      node_of.push_back(parents.size() - 1);
    }
    LARDER_ASSIGN_OR_RETURN(nodes, ReadNodes(*file_, level, parents));
    for (size_t i = 0; i < searches.size(); ++i) {
      const absl::Span<const IndexEntry> entries = nodes[node_of[i]].used();
      const auto not_above = [id = searches[i].id](const IndexEntry& e) { return e.id <= id; };
      searches[i].at = entries.data() + std::ranges::count_if(entries.subspan(1), not_above);
    }
  }
  for (const Search& search : searches) {
    if (search.at->id == search.id) search.wanted->offset = search.at->offset;
  }
  return absl::OkStatus();
}

EntrySource IndexRun::Entries(size_t level) const {
  EntrySource source = SourceOfEntries({root_.entry});
  for (size_t below = TopLevel(root_.count); below-- > level;)
    source = ChildrenOf(std::move(source), file_, below);
  return source;
}

}  // namespace larder::ps
