// Each generation is a database of its own, which nothing writes once it is published. So readers
// in any process need no lock, and dropping a generation gives its space back at once.
//
//   DIR/.larder-store           marks the folder as a store
//   DIR/NAMESPACE/              locked by its writer
//   DIR/NAMESPACE/last          the last number given out
//   DIR/NAMESPACE/N/            a generation; see table_folder.h
//   DIR/NAMESPACE/dropped/      one that is being removed

#include "ps/store/rocksdb/backend.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/status.h"
#include "ps/store/manifest.h"
#include "ps/store/rocksdb/folders.h"
#include "ps/store/rocksdb/table_folder.h"

namespace larder::ps {
namespace {

class Writer final : public NamespaceWriter {
 public:
  Writer(std::string folder, FileDescriptor lock, bool direct_io)
      : folder_(std::move(folder)), lock_(std::move(lock)), direct_io_(direct_io) {}

  absl::Status Plan(Generation& generation) override {
    LARDER_RETURN_IF_ERROR(RemoveFolder(DroppedPath()));
    const std::string path = folder_ + "/last";
    const absl::StatusOr<std::string> last = ReadFile(path);
    if (!absl::IsNotFound(last.status())) LARDER_RETURN_IF_ERROR(last.status());
    int64_t highest = NumberIn(last.value_or("")).value_or(0);
    // Someone may have copied generations in.
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder_));
    for (const std::string& name : names) highest = std::max(highest, NumberIn(name).value_or(0));
    generation.number = highest + 1;
    return WriteFileAtomically(path, absl::StrCat(generation.number));
  }

  absl::Status PutManifest(const Generation& generation) override {
    LARDER_RETURN_IF_ERROR(MakeFolder(FolderOf(generation)));
    return WriteFileAtomically(ManifestPath(FolderOf(generation)), EncodeManifest(generation));
  }

  absl::StatusOr<std::shared_ptr<DraftTables>> OpenDraft(const Generation& generation,
                                                         bool /*fresh*/) override {
    return OpenFolderToWrite(FolderOf(generation), generation.spec.tables, {}, FileDescriptor(),
                             direct_io_);
  }

  absl::Status Erase(const Generation& generation) override {
    LARDER_RETURN_IF_ERROR(RemoveFolder(DroppedPath()));
    LARDER_RETURN_IF_ERROR(RenameFolder(FolderOf(generation), DroppedPath()));
    return RemoveFolder(DroppedPath());
  }

 private:
  std::string FolderOf(const Generation& generation) const {
    return absl::StrCat(folder_, "/", generation.number);
  }
  std::string DroppedPath() const { return folder_ + "/dropped"; }

  const std::string folder_;
  const FileDescriptor lock_;
  const bool direct_io_;
};

class Driver final : public StoreDriver {
 public:
  Driver(std::string root, bool direct_io) : root_(std::move(root)), direct_io_(direct_io) {}

  absl::StatusOr<std::vector<Manifest>> ReadManifests() override {
    std::vector<Manifest> manifests;
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> spaces, ListFolder(root_));
    for (const std::string& space : spaces) {
      if (ValidateNamespace(space).ok()) LARDER_RETURN_IF_ERROR(ReadNamespace(space, manifests));
    }
    return manifests;
  }

  absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenTables(
      const Generation& generation) override {
    const std::string folder = absl::StrCat(root_, "/", generation.name());
    LARDER_ASSIGN_OR_RETURN(File manifest, File::Open(ManifestPath(folder)));
    LARDER_ASSIGN_OR_RETURN(const std::string text, ReadFile(manifest.path()));
    if (text != EncodeManifest(generation)) return absl::NotFoundError("it was replaced");
    return OpenFolderToRead(folder, generation.spec.tables, std::move(manifest), direct_io_);
  }

  absl::StatusOr<std::unique_ptr<NamespaceWriter>> Lock(std::string_view space) override {
    const std::string folder = absl::StrCat(root_, "/", space);
    LARDER_RETURN_IF_ERROR(MakeFolder(folder));
    LARDER_ASSIGN_OR_RETURN(FileDescriptor lock, LockFolder(folder));
    return std::make_unique<Writer>(folder, std::move(lock), direct_io_);
  }

 private:
  absl::Status ReadNamespace(const std::string& space, std::vector<Manifest>& manifests) const {
    const std::string folder = absl::StrCat(root_, "/", space);
    if (File::Open(folder).ok()) return absl::OkStatus();  // A stray file.
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder));
    for (const std::string& name : names) {
      const std::optional<int64_t> number = NumberIn(name);
      if (!number) continue;
      absl::StatusOr<std::string> text = ReadFile(ManifestPath(absl::StrCat(folder, "/", name)));
      if (absl::IsNotFound(text.status())) continue;  // Just begun, or just dropped.
      LARDER_RETURN_IF_ERROR(text.status());
      manifests.push_back({space, *number, *std::move(text)});
    }
    return absl::OkStatus();
  }

  const std::string root_;
  const bool direct_io_;
};

absl::StatusOr<std::unique_ptr<StoreDriver>> OpenDriver(std::string_view address,
                                                        const StoreOptions& options) {
  if (address.empty()) return absl::InvalidArgumentError("a folder must follow the colon");
  const std::string root(address);
  const std::string marker = root + "/.larder-store";
  const absl::Status marked = File::Open(marker).status();
  if (absl::IsNotFound(marked)) {
    if (!options.create) return absl::NotFoundError("there is no store in that folder");
    LARDER_RETURN_IF_ERROR(MakeFolder(root));
    // Another process may be creating the store too.
    if (const absl::Status vacant = CheckVacant(root); !File::Open(marker).ok()) {
      LARDER_RETURN_IF_ERROR(vacant);
      LARDER_RETURN_IF_ERROR(WriteFileAtomically(marker, ""));
    }
  } else {
    LARDER_RETURN_IF_ERROR(marked);
  }
  return std::make_unique<Driver>(root, options.direct_io);
}

}  // namespace

StoreBackend RocksDbBackend() { return {{"rocksdb:"}, OpenDriver}; }

}  // namespace larder::ps
