// The suite of larder-bench for tables that are larger than the machine's memory. It sets
// larder-serve beside ONNX Runtime, which maps the tables' file, from a cold start and after a
// restart. docs/reference/serving.md gives its method.

#ifndef LARDER_TOOLS_BENCH_BEYOND_MEMORY_BEYOND_MEMORY_SUITE_H_
#define LARDER_TOOLS_BENCH_BEYOND_MEMORY_BEYOND_MEMORY_SUITE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"

namespace larder {

struct BeyondMemoryOptions {
  int threads = 1;
  double seconds = 0;    // For each contestant.
  std::string work_dir;  // As for WorkFolder::Create.
  // The size of all tables, or 0 for 1.15 times the machine's memory.
  int64_t table_bytes = 0;
  // The path of larder-serve, or empty if it lies beside this binary.
  std::string server;
};

// Fails if the folder has too little room or lies in memory, if the contestants' outputs differ, or
// if the server saves no hot ids. After an interrupt, it removes its files and returns Cancelled.
absl::StatusOr<TextTable> BeyondMemorySuite(const BeyondMemoryOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_BEYOND_MEMORY_BEYOND_MEMORY_SUITE_H_
