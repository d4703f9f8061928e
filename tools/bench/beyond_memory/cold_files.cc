#include "tools/bench/beyond_memory/cold_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <future>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "ps/store/file_store.h"
#include "tools/bench/harness/measure.h"

namespace larder {
namespace {

absl::StatusOr<double> ShareInPageCache(const File& file) {
  void* const mapped = mmap(nullptr, file.size(), PROT_READ, MAP_SHARED, file.fd(), 0);
  if (mapped == MAP_FAILED) return FileErrorFromErrno(file.path(), "map");
  const absl::Cleanup unmap = [&] { munmap(mapped, file.size()); };
  std::vector<unsigned char> pages((file.size() - 1) / sysconf(_SC_PAGESIZE) + 1);
  if (mincore(mapped, file.size(), pages.data()) != 0)
    return FileErrorFromErrno(file.path(), "inspect");
  const auto cached = std::ranges::count_if(pages, [](unsigned char page) { return page & 1; });
  return static_cast<double>(cached) / static_cast<double>(pages.size());
}

absl::Status ReadRowsOf(const graph::Weight& table, const std::vector<int64_t>& ids) {
  constexpr size_t kRowsPerRead = 16 << 10;
  const ps::TableSchema schema = {
      .rows = table.shape[0], .width = table.shape[1], .type = table.type};
  LARDER_ASSIGN_OR_RETURN(const auto store, ps::OpenFileStore(schema, table.file, table.offset));
  std::vector<std::byte> buffer(kRowsPerRead * schema.record_size());
  std::vector<ps::RowRef> rows;
  for (size_t first = 0; first < ids.size(); first += kRowsPerRead) {
    rows.resize(std::min(kRowsPerRead, ids.size() - first));
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i] = {ids[first + i], &buffer[i * schema.record_size()]};
    LARDER_RETURN_IF_ERROR(store->Read(absl::MakeSpan(rows)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckRoomOnDisk(const std::string& folder, int64_t bytes) {
  struct statvfs disk{};
  if (statvfs(folder.c_str(), &disk) != 0) return FileErrorFromErrno(folder, "inspect");
  const auto free_bytes = static_cast<int64_t>(disk.f_bavail * disk.f_frsize);
  const int64_t needed = bytes + bytes / 20;
  if (free_bytes >= needed) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(folder, " has ", FormatByteSize(free_bytes), " free, but the model needs ",
                   FormatByteSize(needed), "; see --work_dir and --table_size"));
}

absl::Status EvictFromPageCache(const graph::OnnxModel& model) {
  // Read-ahead that is still under way may bring in a few pages.
  constexpr double kMostLeft = 0.1;
  for (const std::shared_ptr<const File>& file : model.files) {
    errno = posix_fadvise(file->fd(), 0, 0, POSIX_FADV_DONTNEED);
    if (errno != 0) return FileErrorFromErrno(file->path(), "evict from the page cache");
    LARDER_ASSIGN_OR_RETURN(const double left, ShareInPageCache(*file));
    if (left <= kMostLeft) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(file->path(), " stays in the page cache; is --work_dir on a disk?"));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> TimeReadingRows(const graph::OnnxModel& model, const HotIds& ids,
                                       int threads) {
  const std::vector<std::string> tables = ids.tables();
  std::atomic<size_t> next = 0;
  const auto read_tables = [&]() -> absl::Status {
    for (size_t i = next++; i < tables.size(); i = next++)
      LARDER_RETURN_IF_ERROR(ReadRowsOf(model.weights.at(tables[i]), ids.Get(tables[i]).ids));
    return absl::OkStatus();
  };
  const Stopwatch watch;
  std::vector<std::future<absl::Status>> readers(threads);
  for (auto& reader : readers) reader = std::async(std::launch::async, read_tables);
  for (auto& reader : readers) LARDER_RETURN_IF_ERROR(reader.get());
  return watch.seconds();
}

}  // namespace larder
