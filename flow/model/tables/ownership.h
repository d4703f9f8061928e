// Decides whether a generation belongs to a model's weights (see "Ownership" in docs/concepts.md),
// by comparing the hashes that the generation records with those of the model (see fingerprint.h).

#ifndef LARDER_FLOW_MODEL_TABLES_OWNERSHIP_H_
#define LARDER_FLOW_MODEL_TABLES_OWNERSHIP_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/options.h"
#include "ps/store/generation.h"

namespace larder {

// The note in which a generation records the file stamp of the model that it was imported from. The
// digest is in ps::kWeightsDigestNote.
inline constexpr char kFileStampNote[] = "model.file_stamp";

// Adds a further owner to a generation's notes: the weights with this fingerprint and digest.
inline void AddOwner(const std::string& fingerprint, const std::string& digest,
                     std::map<std::string, std::string, std::less<>>& notes) {
  notes[ps::kOtherOwnerNote + fingerprint] = digest;
}

// Returns DigestOf(model). That reads every weight, so the result is kept in the compile cache for
// as long as the model's files are unchanged.
absl::StatusOr<std::string> RememberedDigestOf(const graph::OnnxModel& model,
                                               const RuntimeOptions& runtime,
                                               const LoadOptions& options);

// Judges generations for one model. Each of the model's hashes is computed only when it is needed,
// and then kept. Not thread-safe.
class Ownership {
 public:
  enum class Verdict : uint8_t {
    kOwn,
    kUnowned,
    kOtherWeights,
    kSimilarWeights,  // Other weights with the same fingerprint: only the digests differ.
  };

  // `runtime` must outlive this object.
  Ownership(const graph::OnnxModel& model, const RuntimeOptions& runtime,
            const LoadOptions& options);

  // The model's weights and files, without its graph.
  const graph::OnnxModel& weights() const { return model_; }

  // If the generation was imported from the model's present files, takes the model's digest from
  // the generation, which saves reading the weights.
  void Recognize(const ps::Generation& generation);

  absl::StatusOr<Verdict> Of(const ps::Generation& generation);

 private:
  graph::OnnxModel model_;
  const RuntimeOptions& runtime_;
  LoadOptions options_;
  std::optional<std::string> file_stamp_;
  std::string fingerprint_;
  std::string digest_;
  // The same for the model without its 4-bit weights, if it has any. Earlier releases left those
  // out of the hashes, and so out of the tables that they imported.
  std::unique_ptr<Ownership> without_nibbles_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_OWNERSHIP_H_
