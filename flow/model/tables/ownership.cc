#include "flow/model/tables/ownership.h"

#include <sys/stat.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cache/compile/compile_cache.h"
#include "flow/model/tables/fingerprint.h"

namespace larder {
namespace {

bool HasNibbles(const graph::OnnxModel& model) {
  return std::ranges::any_of(model.other_weights,
                             [](const auto& entry) { return entry.second.has_nibbles(); });
}

}  // namespace

absl::StatusOr<std::string> RememberedDigestOf(const graph::OnnxModel& model,
                                               const RuntimeOptions& runtime,
                                               const LoadOptions& options) {
  if (!options.weights.empty()) return DigestOf(model);
  CompileKey key;
  if (HasNibbles(model)) key.AddString("4-bit weights", "included");
  for (const auto& file : model.files) {
    struct stat about{};
    if (fstat(file->fd(), &about) != 0) return FileErrorFromErrno(file->path(), "examine");
    // The key uses the status change time because, unlike the modification time, users cannot set
    // it.
    key.AddBytes("weight files",
                 absl::StrCat(about.st_dev, " ", about.st_ino, " ", about.st_size, " ",
                              about.st_ctim.tv_sec, " ", about.st_ctim.tv_nsec));
  }
  const auto digest = [&]() -> absl::StatusOr<Sections> {
    LARDER_ASSIGN_OR_RETURN(std::string value, DigestOf(model));
    return Sections{{ps::kWeightsDigestNote, std::move(value)}};
  };
  const CompileCache cache({.folder = runtime.cache_dir, .warn = runtime.warn});
  LARDER_ASSIGN_OR_RETURN(
      CompileResult result,
      cache.GetOrCompile(key, digest, {.label = "the digest of " + model.files.front()->path()}));
  return result.sections[ps::kWeightsDigestNote];
}

Ownership::Ownership(const graph::OnnxModel& model, const RuntimeOptions& runtime,
                     const LoadOptions& options)
    : model_{.weights = model.weights, .other_weights = model.other_weights, .files = model.files},
      runtime_(runtime) {
  if (HasNibbles(model)) {
    without_nibbles_ = std::make_unique<Ownership>(
        graph::OnnxModel{.weights = model.weights, .files = model.files}, runtime, options);
  }
  // Only the presence of replaced weights matters here, so the caller's tensors are not kept.
  for (const auto& [name, tensor] : options.weights) options_.weights[name] = Tensor();
}

void Ownership::Recognize(const ps::Generation& generation) {
  if (!digest_.empty()) return;
  const std::string_view stamp = generation.spec.Note(kFileStampNote);
  if (stamp.empty()) return;
  if (!file_stamp_.has_value()) file_stamp_ = FileStampOf(model_);
  if (stamp != *file_stamp_) return;
  if (fingerprint_.empty()) fingerprint_ = FingerprintOf(model_).value_or("");
  if (generation.spec.fingerprint == fingerprint_)
    digest_ = generation.spec.Note(ps::kWeightsDigestNote);
}

absl::StatusOr<Ownership::Verdict> Ownership::Of(const ps::Generation& generation) {
  if (generation.spec.fingerprint.empty()) return Verdict::kUnowned;
  if (fingerprint_.empty()) {
    LARDER_ASSIGN_OR_RETURN(fingerprint_, FingerprintOf(model_));
  }
  const std::string_view first_owner = generation.spec.fingerprint == fingerprint_
                                           ? generation.spec.Note(ps::kWeightsDigestNote)
                                           : "";
  const std::string_view other_owner = generation.spec.Note(ps::kOtherOwnerNote + fingerprint_);
  if (first_owner.empty() && other_owner.empty())
    return without_nibbles_ != nullptr ? without_nibbles_->Of(generation) : Verdict::kOtherWeights;
  // A fingerprint only samples the weights, so the full digest must confirm a match.
  if (digest_.empty()) {
    LARDER_ASSIGN_OR_RETURN(digest_, RememberedDigestOf(model_, runtime_, options_));
  }
  return digest_ == first_owner || digest_ == other_owner ? Verdict::kOwn
                                                          : Verdict::kSimilarWeights;
}

}  // namespace larder
