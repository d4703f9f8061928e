// Scoring files with a model: all of larder-run but its flags.

#ifndef LARDER_TOOLS_RUN_RUN_H_
#define LARDER_TOOLS_RUN_RUN_H_

#include <string>

#include "absl/status/status.h"
#include "tools/batches/csv_source.h"

namespace larder {

struct ScoringJob {
  std::string model;
  std::string input;
  std::string output;
  std::string stats;  // Empty for no report.
  std::string trace;  // Empty for no timeline.
  CsvSourceOptions reading;
};

// Loads the model as the shared flags say. On failure, no output file appears or changes.
absl::Status RunScoringJob(const ScoringJob& job);

}  // namespace larder

#endif  // LARDER_TOOLS_RUN_RUN_H_
