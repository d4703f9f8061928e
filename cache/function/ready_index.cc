#include "cache/function/ready_index.h"

#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace larder::function_cache_internal {
namespace {

FunctionKey SplitLike(const FunctionKey& key, std::string_view text) {
  const size_t name_size = key.name().size();
  const size_t device_size = key.device().size();
  return {text.substr(0, name_size), text.substr(name_size, device_size),
          text.substr(name_size + device_size)};
}

template <typename Word>
bool SameWordAt(size_t at, std::string_view a, std::string_view b) {
  return std::memcmp(a.data() + at, b.data() + at, sizeof(Word)) == 0;
}

// For short strings, comparing a few overlapping words is faster than calling memcmp.
[[gnu::always_inline]] inline bool SameText(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  if (size >= 8) {
    for (size_t at = 0; at < size - 8; at += 8) {
      if (!SameWordAt<uint64_t>(at, a, b)) return false;
    }
    return SameWordAt<uint64_t>(size - 8, a, b);
  }
  if (size >= 4) return SameWordAt<uint32_t>(0, a, b) && SameWordAt<uint32_t>(size - 4, a, b);
  return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

// Does not compare hashes first: the table is so sparse that the first candidate nearly always
// matches.
bool SameKey(const FunctionKey& a, const FunctionKey& b) {
  return SameText(a.name(), b.name()) && SameText(a.device(), b.device()) &&
         SameText(a.options(), b.options());
}

}  // namespace

Listing::Listing(const FunctionKey& wanted)
    : text(absl::StrCat(wanted.name(), wanted.device(), wanted.options())),
      key(SplitLike(wanted, text)) {}

class ReadyIndex::Table {
 public:
  explicit Table(size_t listings) : mask_(std::bit_ceil(8 * listings + 8) - 1), slots_(mask_ + 1) {}

  // The table is kept sparse so that probes are short. A mispredicted branch in a probe would be a
  // large part of the cost of a hit.
  bool full() const { return 4 * listings_.size() > mask_; }

  Listing* Find(const FunctionKey& key) const {
    for (size_t slot = key.hash();; ++slot) {
      Listing* const listing = slots_[slot & mask_].load(std::memory_order_acquire);
      if (listing == nullptr || (SameKey(listing->key, key) && !listing->withdrawn)) return listing;
    }
  }

  void Add(std::shared_ptr<Listing> listing) {
    for (size_t slot = listing->key.hash();; ++slot) {
      const Listing* const occupant = slots_[slot & mask_];
      if (occupant != nullptr && !occupant->withdrawn) continue;
      slots_[slot & mask_] = listings_.emplace_back(std::move(listing)).get();
      return;
    }
  }

  // Returns a new table with the listings that are not withdrawn. It has room for at least as many
  // more, so the amortised cost of Add is constant.
  std::shared_ptr<Table> Successor() const {
    std::vector<std::shared_ptr<Listing>> kept = listings_;
    std::erase_if(kept, [](const auto& listing) { return listing->withdrawn.load(); });
    auto table = std::make_shared<Table>(kept.size());
    for (std::shared_ptr<Listing>& listing : kept) table->Add(std::move(listing));
    return table;
  }

 private:
  const size_t mask_;
  std::vector<std::atomic<Listing*>> slots_;
  std::vector<std::shared_ptr<Listing>> listings_;
};

ReadyIndex::ReadyIndex() : newest_(std::make_shared<Table>(0)) {}

ReadyIndex::~ReadyIndex() = default;

Listing* ReadyIndex::Probe(const Table* table, const FunctionKey& key) {
  return table == nullptr ? nullptr : table->Find(key);
}

void ReadyIndex::CatchUp(Listing& found) {
  found.used = true;
  ++late_hits_;
  ThreadIndex::Claim();
  if (const size_t index = ThreadIndex::Current(); index != ThreadIndex::kNone) {
    readers_[index].table = newest_;
  }
}

void ReadyIndex::Add(std::shared_ptr<Listing> listing) {
  if (newest_->full()) newest_ = newest_->Successor();
  newest_->Add(std::move(listing));
}

int64_t ReadyIndex::hits() const {
  int64_t hits = late_hits_;
  for (const Reader& reader : readers_) hits += reader.hits;
  return hits;
}

}  // namespace larder::function_cache_internal
