// Whether a generation's rows belong to a model's weights.

#ifndef LARDER_FLOW_MODEL_TABLES_OWNERSHIP_H_
#define LARDER_FLOW_MODEL_TABLES_OWNERSHIP_H_

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/options.h"
#include "ps/store/generation.h"

namespace larder {

// The notes by which a generation proves it, with ps::kWeightsDigestNote; see fingerprint.h.
inline constexpr char kFileStampNote[] = "model.file_stamp";

// Makes a generation that belongs to other weights belong to these too.
inline void AddOwner(const std::string& fingerprint, const std::string& digest,
                     std::map<std::string, std::string, std::less<>>& notes) {
  notes[ps::kOtherOwnerNote + fingerprint] = digest;
}

// DigestOf reads every weight, so the compile cache keeps its result for these very files.
absl::StatusOr<std::string> RememberedDigestOf(const graph::OnnxModel& model,
                                               const RuntimeOptions& runtime,
                                               const LoadOptions& options);

// Reads no more of the weights than the answers need, and nothing twice. Not thread-safe.
class Ownership {
 public:
  enum class Verdict : uint8_t { kOwn, kNobodys, kOthers, kOthersInPlaces };

  // `runtime` outlives this.
  Ownership(const graph::OnnxModel& model, const RuntimeOptions& runtime,
            const LoadOptions& options);

  // The model's weights and files, without its graph.
  const graph::OnnxModel& weights() const { return model_; }

  // Learns the digest from a generation that was imported from these very files.
  void Recognize(const ps::Generation& generation);

  absl::StatusOr<Verdict> Of(const ps::Generation& generation);

 private:
  graph::OnnxModel model_;
  const RuntimeOptions& runtime_;
  LoadOptions options_;
  std::optional<std::string> file_stamp_;
  std::string fingerprint_;
  std::string digest_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_OWNERSHIP_H_
