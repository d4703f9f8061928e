// Scores the rows of a file with a model, and writes the scores to another file. This is all that
// larder-run does besides reading its flags.

#ifndef LARDER_FLOW_MODEL_SCORE_SCORING_JOB_H_
#define LARDER_FLOW_MODEL_SCORE_SCORING_JOB_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "flow/io/batches/open.h"
#include "flow/model/options.h"
#include "flow/model/report/job_observer.h"

namespace larder {

// The settings of one job. Only the first three are required.
struct ScoringJob {
  // The path of an ONNX file or a pipeline file.
  std::string model;
  // The paths to read rows from and to write scores to. docs/reference/formats.md lists the
  // formats.
  Paths input;
  std::string output;
  // The format of an output that is a table. By default, the output's name decides.
  std::optional<TableFormat> output_format;
  // If not empty, the paths for a JSON report of statistics and for a timeline that Perfetto opens.
  std::string stats;
  std::string trace;
  // The batch size, and how the input's columns map to the model's inputs.
  SourceOptions reading;
  // The job creates a runtime of its own with these options, and loads the model into it.
  RuntimeOptions runtime;
  LoadOptions load;
};

// Loads the model, scores the whole input, and returns when the output is written. The job keeps no
// reference to its arguments afterwards. Jobs with different outputs may run at the same time.
//
// Cancelled if the observer asks to stop. Also fails as LoadModelOrPipeline and Model::Run do, for
// an input that cannot be read, and for an output that cannot be written or would overwrite one of
// the job's own inputs. The output file appears whole, and only if the job succeeds.
absl::Status RunScoringJob(const ScoringJob& job, JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_SCORING_JOB_H_
