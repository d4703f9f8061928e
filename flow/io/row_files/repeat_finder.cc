#include "flow/io/row_files/repeat_finder.h"

#include <fcntl.h>

#include <algorithm>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "base/work_folder.h"

namespace larder {
namespace {

// A temporary file that is unlinked as soon as it is open, so that not even `kill -9` leaves it
// behind.
class ScratchFile {
 public:
  static absl::StatusOr<ScratchFile> Create() {
    LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create());
    const std::string path = folder.PathOf("sorted_keys");
    FileDescriptor writer(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
    if (writer.get() < 0) return FileErrorFromErrno(path, "create");
    LARDER_ASSIGN_OR_RETURN(File reader, File::Open(path));
    return ScratchFile(std::move(writer), std::move(reader));
  }

  absl::Status Append(absl::Span<const int64_t> keys) const {
    return WriteAll(writer_,
                    {reinterpret_cast<const char*>(keys.data()), keys.size() * sizeof(int64_t)},
                    reader_.path());
  }

  absl::Status Read(size_t first, std::vector<int64_t>& keys) const {
    return reader_.ReadAt(first * sizeof(int64_t), keys.size() * sizeof(int64_t), keys.data());
  }

 private:
  ScratchFile(FileDescriptor writer, File reader)
      : writer_(std::move(writer)), reader_(std::move(reader)) {}

  FileDescriptor writer_;
  File reader_;
};

// An external merge sort that stops at the first two equal neighbours.
class Finder {
 public:
  Finder(int64_t count, const RepeatSearch& search) : count_(count), search_(search) {
    keys_.reserve(std::min<size_t>(count, search.keys_in_memory));
  }

  absl::Status Add(absl::Span<const int64_t> keys) {
    for (const int64_t key : keys) {
      if (keys_.size() == search_.keys_in_memory) LARDER_RETURN_IF_ERROR(Spill());
      if (repeat_) return absl::CancelledError();  // The other keys need not be read.
      keys_.push_back(key);
    }
    return Advance(keys.size());
  }

  absl::Status Finish() {
    if (runs_.empty()) {
      Sort();
      return absl::OkStatus();
    }
    LARDER_RETURN_IF_ERROR(Spill());
    keys_.shrink_to_fit();
    return repeat_ ? absl::OkStatus() : Merge();
  }

  std::optional<int64_t> repeat() const { return repeat_; }

 private:
  // A sorted run in the scratch file, of which the keys [next, end) are still to be read.
  struct Run {
    size_t next = 0;
    size_t end = 0;
    std::vector<int64_t> window;
    size_t taken = 0;  // The keys of `window` that have been merged.
  };

  // Reports progress. Each key counts once when it is added, and once more when it is merged.
  absl::Status Advance(size_t keys) {
    steps_ += static_cast<double>(keys);
    const bool merges = std::cmp_greater(count_, search_.keys_in_memory);
    if (!search_.progress || count_ == 0) return absl::OkStatus();
    return search_.progress(steps_ / static_cast<double>(count_) / (merges ? 2 : 1));
  }

  void Sort() {
    std::ranges::sort(keys_);
    if (const auto twin = std::ranges::adjacent_find(keys_); twin != keys_.end()) repeat_ = *twin;
  }

  absl::Status Spill() {
    Sort();
    if (repeat_) return absl::OkStatus();
    if (!file_) {
      LARDER_ASSIGN_OR_RETURN(file_, ScratchFile::Create());
    }
    LARDER_RETURN_IF_ERROR(Annotate(file_->Append(keys_),
                                    "finding repeated keys takes 8 bytes for each key in $TMPDIR"));
    const size_t first = runs_.empty() ? 0 : runs_.back().end;
    runs_.push_back({.next = first, .end = first + keys_.size()});
    keys_.clear();
    return absl::OkStatus();
  }

  absl::Status Refill(Run& run) {
    constexpr size_t kLargestWindow = 1 << 17;
    const size_t share =
        std::clamp<size_t>(search_.keys_in_memory / runs_.size(), 1, kLargestWindow);
    run.window.resize(std::min(share, run.end - run.next));
    run.taken = 0;
    LARDER_RETURN_IF_ERROR(file_->Read(run.next, run.window));
    run.next += run.window.size();
    return Advance(run.window.size());
  }

  absl::Status Merge() {
    using Head = std::pair<int64_t, Run*>;
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    const auto push_next = [&](Run& run) {
      if (run.taken == run.window.size()) LARDER_RETURN_IF_ERROR(Refill(run));
      if (!run.window.empty()) heads.emplace(run.window[run.taken++], &run);
      return absl::OkStatus();
    };
    for (Run& run : runs_) LARDER_RETURN_IF_ERROR(push_next(run));
    while (!heads.empty() && !repeat_) {
      const auto [key, run] = heads.top();
      heads.pop();
      if (!heads.empty() && heads.top().first == key) repeat_ = key;
      LARDER_RETURN_IF_ERROR(push_next(*run));
    }
    return absl::OkStatus();
  }

  const int64_t count_;
  const RepeatSearch& search_;
  std::vector<int64_t> keys_;
  std::optional<ScratchFile> file_;
  std::vector<Run> runs_;
  std::optional<int64_t> repeat_;
  double steps_ = 0;
};

}  // namespace

absl::StatusOr<std::optional<int64_t>> FindRepeatedKey(
    int64_t count, absl::FunctionRef<absl::Status(VisitKeys)> scan, const RepeatSearch& search) {
  Finder finder(count, search);
  absl::Status status = scan([&](absl::Span<const int64_t> keys) { return finder.Add(keys); });
  if (status.ok()) status = finder.Finish();
  if (status.ok() || finder.repeat()) return finder.repeat();
  return status;
}

}  // namespace larder
