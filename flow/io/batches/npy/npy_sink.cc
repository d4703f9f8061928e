#include "flow/io/batches/npy/npy_sink.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <random>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/npy/npy_names.h"

namespace larder {
namespace {

// The result ends in a slash, or is empty for the working folder.
std::string ParentOf(const std::string& path) {
  return path.substr(0, path.rfind('/', path.find_last_not_of('/')) + 1);
}

// A new folder is filled under a staging name and then renamed.
class NpySink final : public BatchSink {
 public:
  NpySink(std::string destination, std::vector<TensorSpec> specs)
      : destination_(std::move(destination)), specs_(std::move(specs)) {}

  ~NpySink() override {
    writers_.clear();
    if (staging_.empty()) return;
    for (const TensorSpec& spec : specs_) unlink((staging_ + "/" + NpyFileName(spec.name)).c_str());
    rmdir(staging_.c_str());
  }

  absl::Status OpenFile(std::string path) {
    LARDER_ASSIGN_OR_RETURN(NpyWriter writer, NpyWriter::Create(std::move(path)));
    writers_.push_back(std::move(writer));
    return absl::OkStatus();
  }

  absl::Status OpenFolder() {
    if (Exists(destination_)) return OpenFilesIn(destination_);
    if (errno != ENOENT) return FileErrorFromErrno(destination_, "create");
    std::string parent = ParentOf(destination_);
    while (!parent.empty() && !Exists(parent)) parent = ParentOf(parent);
    std::random_device random;
    staging_ =
        absl::StrCat(parent, AtomicFile::kTemporaryInfix, absl::Hex(random()), absl::Hex(random()));
    if (mkdir(staging_.c_str(), 0777) != 0) return FileErrorFromErrno(destination_, "create");
    LARDER_RETURN_IF_ERROR(OpenFilesIn(staging_));
    // If the open files are still unnamed temporary files, the staging folder is empty and this
    // call removes it, so a killed run leaves nothing behind. Commit() makes the folder again.
    rmdir(staging_.c_str());
    return absl::OkStatus();
  }

  absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) override {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const absl::StatusOr<Tensor> rows =
          batch.whole ? outputs[i] : AsRows(specs_[i], outputs[i], batch.rows);
      if (!rows.ok()) return Annotate(rows.status(), destination_);
      LARDER_RETURN_IF_ERROR(WithFinalPath(writers_[i].Append(*rows)));
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    if (!staging_.empty() && mkdir(staging_.c_str(), 0777) != 0 && errno != EEXIST) {
      return FileErrorFromErrno(destination_, "create");
    }
    for (NpyWriter& writer : writers_) LARDER_RETURN_IF_ERROR(WithFinalPath(writer.Commit()));
    if (staging_.empty()) return absl::OkStatus();
    LARDER_RETURN_IF_ERROR(MakeFolder(ParentOf(destination_) + ".", {.durable = false}));
    if (std::rename(staging_.c_str(), destination_.c_str()) != 0) {
      return FileErrorFromErrno(destination_, "create");
    }
    staging_.clear();
    return absl::OkStatus();
  }

 private:
  absl::Status OpenFilesIn(const std::string& folder) {
    for (const TensorSpec& spec : specs_) {
      LARDER_RETURN_IF_ERROR(WithFinalPath(OpenFile(folder + "/" + NpyFileName(spec.name))));
    }
    return absl::OkStatus();
  }

  // Replaces the staging folder's name in an error message, since the user has never seen that
  // name.
  absl::Status WithFinalPath(const absl::Status& status) const {
    if (staging_.empty() || !status.message().starts_with(staging_)) return status;
    return {status.code(), absl::StrCat(destination_, status.message().substr(staging_.size()))};
  }

  std::string destination_;
  std::vector<TensorSpec> specs_;
  std::string staging_;  // Empty unless a new folder is being made.
  std::vector<NpyWriter> writers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchSink>> CreateNpyFolderSink(std::string folder,
                                                               std::vector<TensorSpec> outputs) {
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  auto sink = std::make_unique<NpySink>(std::move(folder), std::move(outputs));
  LARDER_RETURN_IF_ERROR(sink->OpenFolder());
  return sink;
}

absl::StatusOr<std::unique_ptr<BatchSink>> CreateNpyFileSink(std::string path, TensorSpec output) {
  auto sink = std::make_unique<NpySink>(path, std::vector{std::move(output)});
  LARDER_RETURN_IF_ERROR(sink->OpenFile(std::move(path)));
  return sink;
}

}  // namespace larder
