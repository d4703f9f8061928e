#include "ps/store/file_store.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/extent_reader.h"

namespace larder::ps {
namespace {

class FileStore final : public RowStore {
 public:
  FileStore(TableSchema schema, ExtentReader reader, int64_t offset)
      : RowStore(std::move(schema)), reader_(std::move(reader)), offset_(offset) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    thread_local std::vector<Extent> extents;
    extents.clear();
    const size_t size = schema().record_size();
    for (RowRef& row : rows) {
      row.found = row.id >= 0 && row.id < schema().rows;
      if (row.found)
        Append({offset_ + row.id * static_cast<int64_t>(size), size, row.data}, extents);
    }
    if (extents.empty()) return absl::OkStatus();
    const absl::Status status = reader_.Read(extents);
    // A write changes the file's modification time before its bytes, so checking after the read
    // covers everything that was read.
    LARDER_RETURN_IF_ERROR(CheckUnchanged());
    return status;
  }

  bool reads_wait() const override { return reader_.reads_wait(); }
  absl::Status CheckUnchanged() const override { return reader_.file().CheckUnmodified(); }
  const void* origin() const override { return &reader_.file(); }

 private:
  // Adds an extent to the list, merging it with an adjacent extent and splitting it if it is too
  // long.
  void Append(Extent extent, std::vector<Extent>& extents) const {
    if (!extents.empty()) {
      const Extent& last = extents.back();
      if (std::cmp_equal(last.offset + last.size, extent.offset) &&
          last.to + last.size == extent.to) {
        extent = {last.offset, last.size + extent.size, last.to};
        extents.pop_back();
      }
    }
    while (extent.size > 0) {
      const size_t size = std::min(extent.size, max_extent_size_);
      extents.push_back({extent.offset, size, extent.to});
      extent = {extent.offset + static_cast<int64_t>(size), extent.size - size, extent.to + size};
    }
  }

  const ExtentReader reader_;
  const size_t max_extent_size_ = reader_.max_extent_size();
  const int64_t offset_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<RowStore>> OpenFileStore(TableSchema schema,
                                                        std::shared_ptr<const File> file,
                                                        int64_t offset,
                                                        const FileStoreOptions& options) {
  LARDER_RETURN_IF_ERROR(Annotate(schema.Validate(), file->path()));
  if (schema.keyed) {
    return absl::InvalidArgumentError(
        absl::StrCat(file->path(), ": table '", schema.name, "': rows in a file have no keys"));
  }
  if (offset < 0 || offset > file->size() - schema.byte_size()) {
    return absl::DataLossError(absl::StrCat(file->path(), ": table '", schema.name, "' needs ",
                                            schema.byte_size(), " bytes at offset ", offset,
                                            ", but the file has ", file->size()));
  }
  LARDER_ASSIGN_OR_RETURN(
      ExtentReader reader,
      ExtentReader::Create(std::move(file), options.direct_io, options.use_io_uring));
  return std::make_shared<FileStore>(std::move(schema), std::move(reader), offset);
}

}  // namespace larder::ps
