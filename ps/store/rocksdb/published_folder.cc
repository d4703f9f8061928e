#include "ps/store/rocksdb/published_folder.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "ps/store/flat/flat_tables.h"
#include "ps/store/generations/layer.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/rocksdb/format1.h"
#include "ps/store/rocksdb/table_folder.h"

namespace larder::ps {
namespace {

struct OpenFolder {
  int files = 0;  // The most that it keeps open.
  std::atomic<std::chrono::steady_clock::time_point> last_use = std::chrono::steady_clock::now();
  std::optional<File> manifest;
  std::vector<std::shared_ptr<RowStore>> tables;
};

// Owns the open folders of the process. A read in progress shares the ownership. Thread-safe.
class OpenFolders {
 public:
  static OpenFolders& OfProcess() {
    static absl::NoDestructor<OpenFolders> folders;
    return *folders;
  }

  // Makes room for a folder that has `files` files, which the caller then opens. A folder with many
  // files gets only half of the room that is left, so that later folders fit too.
  std::shared_ptr<OpenFolder> Add(int files) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    auto added = std::make_shared<OpenFolder>();
    std::vector<std::shared_ptr<OpenFolder>> closed;  // Outlives the lock, since closing is slow.
    const std::scoped_lock lock(mutex_);
    int room = static_cast<int>(std::min<rlim_t>(limit.rlim_cur / 2, 1 << 20));
    for (const auto& folder : folders_) room -= folder->files;
    added->files = std::min(files, std::max(room / 2, kFormat1MinFiles));
    while (room < added->files && !folders_.empty()) {
      const auto idlest = std::ranges::min_element(
          folders_, {}, [](const auto& folder) { return folder->last_use.load(); });
      room += closed.emplace_back(*idlest)->files;
      folders_.erase(idlest);
    }
    return folders_.emplace_back(std::move(added));
  }

  void Remove(const std::shared_ptr<OpenFolder>& folder) {
    const std::scoped_lock lock(mutex_);
    std::erase(folders_, folder);
  }

 private:
  std::mutex mutex_;  // Guards the rest.
  std::vector<std::shared_ptr<OpenFolder>> folders_;
};

// Opens a generation's folder whenever it was closed, or replaced by a copy of itself.
class PublishedFolder {
 public:
  PublishedFolder(std::string path, const Generation& generation, bool direct_io)
      : path_(std::move(path)),
        manifest_text_(EncodeManifest(generation)),
        format_(generation.format),
        schemas_(StoredTables(generation)),
        direct_io_(direct_io) {}

  ~PublishedFolder() { OpenFolders::OfProcess().Remove(open_.lock()); }

  const std::vector<TableSchema>& schemas() const { return schemas_; }

  // Null if the folder is closed.
  std::shared_ptr<OpenFolder> IfOpen() const {
    const std::scoped_lock lock(mutex_);
    return open_.lock();
  }

  absl::StatusOr<std::shared_ptr<OpenFolder>> Current() {
    const std::shared_ptr<OpenFolder> seen = IfOpen();
    if (seen != nullptr && seen->manifest->IsCurrent()) return seen;
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<OpenFolder> open = open_.lock();
    if (open != nullptr && open != seen) return open;
    OpenFolders::OfProcess().Remove(seen);
    open_.reset();
    const int files = CountFiles();
    open = OpenFolders::OfProcess().Add(files);
    if (absl::Status status = Fill(*open, open->files == files); !status.ok()) {
      OpenFolders::OfProcess().Remove(open);
      return status;
    }
    open_ = open;
    return open;
  }

  absl::Status Use(size_t table, absl::FunctionRef<absl::Status(RowStore&)> work) {
    LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<OpenFolder> open, Current());
    open->last_use.store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
    const absl::Status status = work(*open->tables[table]);
    return open->manifest->IsCurrent() ? status : Gone();
  }

 private:
  static absl::Status Gone() {
    return absl::UnavailableError("it was dropped, or its folder was moved or replaced");
  }

  // Includes the manifest. A generation has one rows file, which direct I/O opens twice.
  int CountFiles() const {
    if (format_ >= kFlatFormat) return direct_io_ ? 3 : 2;
    const auto names = ListFolder(LivePath(path_));
    return 1 + (names.ok() ? static_cast<int>(names->size()) : 0);
  }

  absl::Status Fill(OpenFolder& open, bool all_files_fit) const {
    absl::StatusOr<File> manifest = File::Open(ManifestPath(path_));
    if (absl::IsNotFound(manifest.status())) return Gone();
    LARDER_ASSIGN_OR_RETURN(open.manifest, std::move(manifest));
    std::string text(static_cast<size_t>(open.manifest->size()), '\0');
    LARDER_RETURN_IF_ERROR(open.manifest->ReadAt(0, text.size(), text.data()));
    // A manifest holds a random stamp, so no other generation has the same text.
    if (text != manifest_text_) return Gone();
    auto tables = format_ >= kFlatFormat
                      ? OpenFlat()
                      : OpenFormat1(LivePath(path_), schemas_,
                                    all_files_fit ? kAllFiles : open.files, direct_io_);
    if (!open.manifest->IsCurrent()) return Gone();
    LARDER_ASSIGN_OR_RETURN(open.tables, std::move(tables));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFlat() const {
    LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<FlatTables> flat,
                            FlatTables::Open(LivePath(path_), schemas_, {.direct_io = direct_io_}));
    std::vector<std::shared_ptr<RowStore>> tables;
    for (size_t i = 0; i < schemas_.size(); ++i) {
      // A backup that ran beside the writer can have the final manifest and an earlier head, whose
      // missing rows would pass for unknown or unchanged ids.
      LARDER_ASSIGN_OR_RETURN(const int64_t rows, flat->CountRows(i));
      if (rows != schemas_[i].rows) {
        return absl::DataLossError(absl::StrCat(LivePath(path_), ": table ", schemas_[i].ToString(),
                                                " has ", rows, " rows"));
      }
      tables.push_back(flat->Snapshot(i));
    }
    return tables;
  }

  const std::string path_;
  const std::string manifest_text_;
  const int format_;
  const std::vector<TableSchema> schemas_;
  const bool direct_io_;
  mutable std::mutex mutex_;  // Guards the rest.
  std::weak_ptr<OpenFolder> open_;
};

class PublishedTable final : public RowStore {
 public:
  PublishedTable(std::shared_ptr<PublishedFolder> folder, size_t index)
      : RowStore(folder->schemas()[index]), folder_(std::move(folder)), index_(index) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    return folder_->Use(index_, [&](RowStore& table) { return table.Read(rows); });
  }

  bool reads_wait() const override {
    const std::shared_ptr<OpenFolder> open = folder_->IfOpen();
    return open == nullptr || open->tables[index_]->reads_wait();
  }

  absl::Status Scan(Visit visit) override {
    return folder_->Use(index_, [&](RowStore& table) { return table.Scan(visit); });
  }

 private:
  const std::shared_ptr<PublishedFolder> folder_;
  const size_t index_;
};

}  // namespace

absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFolderToRead(
    const std::string& folder, const Generation& generation, bool direct_io) {
  const auto published = std::make_shared<PublishedFolder>(folder, generation, direct_io);
  // Opens it now, so that damage shows before the first read.
  LARDER_RETURN_IF_ERROR(published->Current().status());
  std::vector<std::shared_ptr<RowStore>> tables;
  for (size_t i = 0; i < published->schemas().size(); ++i)
    tables.push_back(std::make_shared<PublishedTable>(published, i));
  return tables;
}

}  // namespace larder::ps
