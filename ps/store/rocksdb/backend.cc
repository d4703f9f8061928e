// Each generation is a folder of its own, which nothing writes once it is published. So readers
// in any process need no lock, and dropping a generation gives its space back at once.
//
//   DIR/.larder-store           marks the folder as a store
//   DIR/NAMESPACE/.lock         locked by the namespace's writer
//   DIR/NAMESPACE/.pin-lock     locked briefly, to pin or drop a generation
//   DIR/NAMESPACE/last          the last number given out
//   DIR/NAMESPACE/pin           the pinned number, if any
//   DIR/NAMESPACE/last-at-pin   the highest number when the pin was set
//   DIR/NAMESPACE/N/            a generation (see table_folder.h)
//   DIR/NAMESPACE/dropped-N     an empty file, if N is kept only for other generations
//   DIR/NAMESPACE/erased/       a generation that is being removed

#include "ps/store/rocksdb/backend.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/generations/layer.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/rocksdb/numbered_name.h"
#include "ps/store/rocksdb/published_folder.h"
#include "ps/store/rocksdb/table_folder.h"

namespace larder::ps {
namespace {

constexpr std::string_view kDroppedPrefix = "dropped-";

struct NamespaceFolder {
  std::string GenerationPath(int64_t number) const { return absl::StrCat(path, "/", number); }
  std::string DroppedPath(int64_t number) const {
    return absl::StrCat(path, "/", kDroppedPrefix, number);
  }
  std::string PinPath() const { return path + "/pin"; }
  std::string LastAtPinPath() const { return path + "/last-at-pin"; }
  std::string ErasedPath() const { return path + "/erased"; }

  // Keeps a generation from being pinned and dropped at the same time.
  absl::StatusOr<FileDescriptor> LockPin() const { return AwaitFileLock(path + "/.pin-lock"); }

  // 0 if there is none.
  absl::StatusOr<int64_t> ReadPin() const {
    const absl::StatusOr<std::string> text = ReadFile(PinPath());
    if (absl::IsNotFound(text.status())) return 0;
    LARDER_RETURN_IF_ERROR(text.status());
    if (const std::optional<int64_t> number = NumberIn(*text)) return *number;
    return absl::DataLossError(PinPath() + " is damaged; unpin the namespace");
  }

  absl::StatusOr<NamespaceIndex> ReadIndex() const {
    NamespaceIndex index;
    if (!Exists(path)) return index;
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(path));
    for (const std::string& name : names) {
      if (const auto number = NumberIn(name)) index.numbers.insert(*number);
      if (const auto number = NumberIn(name, kDroppedPrefix)) index.dropped.insert(*number);
    }
    LARDER_ASSIGN_OR_RETURN(index.pinned, ReadPin());
    if (index.pinned == 0) return index;
    const absl::StatusOr<std::string> last = ReadFile(LastAtPinPath());
    if (!absl::IsNotFound(last.status())) LARDER_RETURN_IF_ERROR(last.status());
    index.last_at_pin = NumberIn(last.value_or("")).value_or(0);
    return index;
  }

  std::string path;
};

class RocksDbWriter final : public NamespaceWriter {
 public:
  RocksDbWriter(NamespaceFolder folder, FileDescriptor lock, bool direct_io)
      : folder_(std::move(folder)), lock_(std::move(lock)), direct_io_(direct_io) {}

  int format() const override { return kFlatFormat; }

  absl::Status Plan(Generation& generation) override {
    LARDER_ASSIGN_OR_RETURN(const NamespaceIndex index, folder_.ReadIndex());
    const std::string path = folder_.path + "/last";
    const absl::StatusOr<std::string> text = ReadFile(path);
    if (!absl::IsNotFound(text.status())) LARDER_RETURN_IF_ERROR(text.status());
    const int64_t last = NumberIn(text.value_or("")).value_or(0);
    LARDER_RETURN_IF_ERROR(RemoveLeftovers(index, last));
    // Someone may have copied generations in.
    generation.number = std::max(last, index.numbers.empty() ? 0 : *index.numbers.rbegin()) + 1;
    return WriteFileAtomically(path, absl::StrCat(generation.number));
  }

  absl::Status PutManifest(const Generation& generation) override {
    const std::string path = folder_.GenerationPath(generation.number);
    LARDER_RETURN_IF_ERROR(MakeFolder(path));
    return WriteFileAtomically(ManifestPath(path), EncodeManifest(generation));
  }

  absl::StatusOr<std::shared_ptr<DraftTables>> OpenDraft(const Generation& generation,
                                                         bool /*fresh*/) override {
    // A caller's draft and a layer are read while they are written.
    const FlatOptions::Mode mode = generation.resumable || generation.layer_count() > 0
                                       ? FlatOptions::Mode::kWrite
                                       : FlatOptions::Mode::kLoad;
    return OpenFolderToWrite(folder_.GenerationPath(generation.number), StoredTables(generation),
                             {}, FileDescriptor(), {.mode = mode, .direct_io = direct_io_});
  }

  absl::Status MarkDropped(int64_t number) override {
    return UnlessPinned(number,
                        [&] { return WriteFileAtomically(folder_.DroppedPath(number), ""); });
  }

  absl::Status Erase(const Generation& generation) override {
    LARDER_RETURN_IF_ERROR(RemovePath(folder_.ErasedPath()));
    LARDER_RETURN_IF_ERROR(UnlessPinned(generation.number, [&] {
      return RenameFolder(folder_.GenerationPath(generation.number), folder_.ErasedPath());
    }));
    LARDER_RETURN_IF_ERROR(RemovePath(folder_.DroppedPath(generation.number)));
    return RemovePath(folder_.ErasedPath());
  }

 private:
  absl::Status UnlessPinned(int64_t number, absl::FunctionRef<absl::Status()> work) const {
    LARDER_ASSIGN_OR_RETURN(const FileDescriptor lock, folder_.LockPin());
    LARDER_ASSIGN_OR_RETURN(const int64_t pinned, folder_.ReadPin());
    return pinned == number ? PinnedError() : work();
  }

  // Removes what a writer left behind if it died while beginning or erasing a generation.
  absl::Status RemoveLeftovers(const NamespaceIndex& index, int64_t last) const {
    if (const std::string begun = folder_.GenerationPath(last); CheckVacant(begun).ok())
      LARDER_RETURN_IF_ERROR(RemovePath(begun));
    for (const int64_t number : index.dropped) {
      if (!index.numbers.contains(number))
        LARDER_RETURN_IF_ERROR(RemovePath(folder_.DroppedPath(number)));
    }
    return RemovePath(folder_.ErasedPath());
  }

  const NamespaceFolder folder_;
  const FileDescriptor lock_;
  const bool direct_io_;
};

class RocksDbDriver final : public StoreDriver {
 public:
  RocksDbDriver(std::string root, bool direct_io) : root_(std::move(root)), direct_io_(direct_io) {}

  absl::StatusOr<std::set<std::string>> ReadNamespaces() override {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(root_));
    std::set<std::string> spaces;
    for (const std::string& name : names) {
      if (!File::Open(FolderOf(name).path).ok()) spaces.insert(name);  // Or else a stray file.
    }
    return spaces;
  }

  absl::StatusOr<NamespaceIndex> ReadIndex(std::string_view store_namespace) override {
    return FolderOf(store_namespace).ReadIndex();
  }

  absl::StatusOr<std::vector<std::optional<std::string>>> ReadManifests(
      std::string_view store_namespace, absl::Span<const int64_t> numbers) override {
    std::vector<std::optional<std::string>> manifests(numbers.size());
    for (size_t i = 0; i < numbers.size(); ++i) {
      absl::StatusOr<std::string> text =
          ReadFile(ManifestPath(FolderOf(store_namespace).GenerationPath(numbers[i])));
      if (absl::IsNotFound(text.status())) continue;
      LARDER_ASSIGN_OR_RETURN(manifests[i], std::move(text));
    }
    return manifests;
  }

  absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenTables(
      const Generation& generation) override {
    const std::string folder =
        FolderOf(generation.spec.store_namespace).GenerationPath(generation.number);
    const absl::StatusOr<std::string> text = ReadFile(ManifestPath(folder));
    if (absl::IsNotFound(text.status())) return absl::NotFoundError("it was dropped");
    LARDER_RETURN_IF_ERROR(text.status());
    if (*text != EncodeManifest(generation)) return absl::NotFoundError("it was replaced");
    return OpenFolderToRead(folder, generation, direct_io_);
  }

  absl::StatusOr<std::unique_ptr<NamespaceWriter>> Lock(std::string_view store_namespace) override {
    const NamespaceFolder folder = FolderOf(store_namespace);
    LARDER_RETURN_IF_ERROR(MakeFolder(folder.path));
    LARDER_ASSIGN_OR_RETURN(FileDescriptor lock, LockFolder(folder.path));
    return std::make_unique<RocksDbWriter>(folder, std::move(lock), direct_io_);
  }

  absl::Status Pin(std::string_view store_namespace, int64_t number, int64_t last) override {
    const NamespaceFolder folder = FolderOf(store_namespace);
    LARDER_ASSIGN_OR_RETURN(const FileDescriptor lock, folder.LockPin());
    if (Exists(folder.DroppedPath(number)) || !Exists(folder.GenerationPath(number)))
      return absl::NotFoundError("it was dropped");
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(folder.LastAtPinPath(), absl::StrCat(last)));
    return WriteFileAtomically(folder.PinPath(), absl::StrCat(number));
  }

  absl::Status Unpin(std::string_view store_namespace) override {
    const NamespaceFolder folder = FolderOf(store_namespace);
    if (!Exists(folder.path)) return absl::OkStatus();
    LARDER_RETURN_IF_ERROR(RemovePath(folder.PinPath()));
    LARDER_RETURN_IF_ERROR(RemovePath(folder.LastAtPinPath()));
    return SyncFolder(folder.path);
  }

 private:
  NamespaceFolder FolderOf(std::string_view store_namespace) const {
    return {absl::StrCat(root_, "/", store_namespace)};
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
  return std::make_unique<RocksDbDriver>(root, options.direct_io);
}

}  // namespace

StoreBackend RocksDbBackend() { return {{"rocksdb:"}, OpenDriver}; }

}  // namespace larder::ps
