#include "cache/compile/compile_cache.h"

#include <cstdlib>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cache/compile/entry.h"
#include "cache/compile/explain.h"
#include "cache/compile/folder.h"
#include "cache/compile/key_lock.h"

namespace larder {
namespace {

using compile_cache_internal::Entry;
using compile_cache_internal::Folder;
using compile_cache_internal::FolderContents;
using compile_cache_internal::KeyLock;

std::string_view Environment(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// One call of GetOrCompile:
//  1. Read the entry without a lock. Entries appear by rename, so none is ever seen in part.
//  2. On a miss, take the key's lock and read again, since its last holder may have written
//     the entry.
//  3. Compile, write and trim the folder, and only then release the lock.
// The lock only saves work. Without it, racing writers each publish a whole entry.
class GetOrCompileCall {
 public:
  GetOrCompileCall(const CompileCacheOptions& options, const CompileKey& key,
                   const CompileRequest& request)
      : options_(options),
        key_(key),
        request_(request),
        folder_(options.folder),
        name_(key.Digest().Hex()) {}

  absl::StatusOr<CompileResult> Run(CompileCache::Compiler compile) {
    if (std::optional<CompileResult> hit = TryStored()) return *std::move(hit);
    const absl::Status created = folder_.Create();
    const absl::StatusOr<KeyLock> lock =
        created.ok() ? folder_.Lock(name_, options_.max_wait) : created;
    if (std::optional<CompileResult> hit = TryStored()) return *std::move(hit);
    if (absl::IsDeadlineExceeded(lock.status())) Warn("not waiting any longer", lock.status());
    if (absl::IsDataLoss(read_status_)) Warn("ignoring a damaged entry", read_status_);

    std::string explanation = request_.explain_miss ? ExplainMiss() : "";
    Entry entry{.label = request_.label, .key = key_};
    LARDER_ASSIGN_OR_RETURN(entry.sections, compile());
    if (const absl::Status stored = created.ok() ? Store(entry) : created; !stored.ok()) {
      Warn("the result is not saved", stored);
    } else if (const absl::Status trimmed = Trim(); !trimmed.ok()) {
      Warn("old entries are not evicted", trimmed);
    }
    return CompileResult{.sections = std::move(entry.sections),
                         .miss_explanation = std::move(explanation)};
  }

 private:
  std::optional<CompileResult> TryStored() {
    absl::StatusOr<Entry> entry = folder_.Read(name_);
    read_status_ = entry.status();
    if (!entry.ok() || entry->sections == rejected_) return std::nullopt;
    if (request_.accept) rejection_ = request_.accept(entry->sections);
    if (!rejection_.ok()) {
      rejected_ = std::move(entry->sections);
      return std::nullopt;
    }
    folder_.MarkUsed(name_);
    return CompileResult{.sections = std::move(entry->sections), .hit = true};
  }

  std::string ExplainMiss() const {
    if (rejected_) return absl::StrCat("the entry was rejected: ", rejection_.message());
    if (absl::IsNotFound(read_status_)) return ExplainAbsence(folder_, key_);
    return std::string(read_status_.message());
  }

  absl::Status Store(const Entry& entry) const {
    LARDER_ASSIGN_OR_RETURN(const std::string bytes, EncodeEntry(entry));
    if (std::ssize(bytes) > options_.max_bytes) {
      return absl::ResourceExhaustedError(absl::StrCat(options_.folder, ": an entry of ",
                                                       bytes.size(), " bytes exceeds the cap of ",
                                                       options_.max_bytes));
    }
    return folder_.Write(name_, bytes);
  }

  absl::Status Trim() const {
    LARDER_ASSIGN_OR_RETURN(FolderContents contents, folder_.Scan());
    return folder_.Trim(options_.max_bytes, contents);
  }

  void Warn(std::string_view consequence, const absl::Status& cause) const {
    if (options_.warn) {
      options_.warn(absl::StrCat("compile cache: ", consequence, ": ", cause.message()));
    }
  }

  const CompileCacheOptions& options_;
  const CompileKey& key_;
  const CompileRequest& request_;
  const Folder folder_;
  const std::string name_;
  absl::Status read_status_;
  absl::Status rejection_;
  std::optional<Sections> rejected_;
};

}  // namespace

std::string DefaultCompileCacheFolder() {
  if (const std::string_view chosen = Environment("LARDER_CACHE_DIR"); !chosen.empty()) {
    return std::string(chosen == "off" ? "" : chosen);
  }
  // The XDG specification says to ignore a relative path.
  if (const std::string_view base = Environment("XDG_CACHE_HOME"); base.starts_with('/')) {
    return absl::StrCat(base, "/larder");
  }
  const std::string_view home = Environment("HOME");
  return home.empty() ? "" : absl::StrCat(home, "/.cache/larder");
}

absl::StatusOr<CompileResult> CompileCache::GetOrCompile(const CompileKey& key, Compiler compile,
                                                         const CompileRequest& request) const {
  if (!options_.folder.empty()) return GetOrCompileCall(options_, key, request).Run(compile);
  CompileResult result{.miss_explanation = request.explain_miss ? "the cache is off" : ""};
  LARDER_ASSIGN_OR_RETURN(result.sections, compile());
  return result;
}

}  // namespace larder
