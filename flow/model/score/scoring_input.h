// Reading a file in batches that give the scores of the whole.

#ifndef LARDER_FLOW_MODEL_SCORE_SCORING_INPUT_H_
#define LARDER_FLOW_MODEL_SCORE_SCORING_INPUT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/source_options.h"
#include "flow/model/model.h"

namespace larder {

struct ScoringInput {
  // The model for this file: with the optional inputs that the file supplies, and its ranks.
  std::shared_ptr<const Model> model;
  // Its batches are ready for that model, and may be padded.
  std::unique_ptr<BatchSource> source;
};

// The rows are split into batches if `options` give a batch size, if the model was exported for
// one, or if they are proved independent. Otherwise they make one batch, or FailedPrecondition says
// why they cannot. A batch is padded only if `options` give a batch size or its rows are proved
// independent. Also fails as OpenSource and Model::WithInputs do.
absl::StatusOr<ScoringInput> OpenScoringInput(const Location& input,
                                              std::shared_ptr<const Model> model,
                                              SourceOptions options);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_SCORING_INPUT_H_
