#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "base/system.h"
#include "device/cpu/compute/instruction_set.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_table.h"
#include "flow/reference/onnx_runtime.h"
#include "tools/bench/beyond_memory/beyond_memory_suite.h"
#include "tools/bench/cached/cached_suites.h"
#include "tools/bench/files/files_suite.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/inference/inference_suite.h"
#include "tools/bench/inference/precision_suite.h"
#include "tools/bench/options.h"
#include "tools/bench/python/predict_suite.h"
#include "tools/bench/serve/serve_suite.h"
#include "tools/bench/store/store_suite.h"
#include "tools/bench/suites.h"
#include "tools/bench/train/training_suite.h"
#include "tools/cli/command.h"

ABSL_FLAG(int, threads, 0,
          "Threads for each contestant; 0 means the cores that the process may use.");
ABSL_FLAG(int64_t, rows, 200'000, "Rows in each of a model's 26 tables.");
ABSL_FLAG(std::vector<std::string>, batch_sizes, std::vector<std::string>({"1", "64", "2048"}),
          "The batch sizes to time, for models that do not name their own.");
ABSL_FLAG(double, seconds, 10, "About how long each comparison runs.");
ABSL_FLAG(int64_t, batches, 400,
          "The steps of training, and the batches of whole_job's longer job.");
ABSL_FLAG(std::vector<std::string>, cases, {},
          "The models, stores, optimizers or layouts to time, by their names in a table's first "
          "column. Default: all.");
ABSL_FLAG(std::string, keep_dir, "",
          "A folder in which generated models and requests are kept for later runs.");
ABSL_FLAG(std::string, valkey, "",
          "For miss_sources: valkey://HOST:PORT, a server to write dlrm's tables to.");
ABSL_FLAG(std::string, work_dir, "", "Where the models are generated. Default: $TMPDIR or /tmp.");
ABSL_FLAG(std::string, ratings, "", "MovieLens's ratings.csv, as a second trace for hit_rate.");
ABSL_FLAG(std::string, plot, "", "An SVG file for the results of cache_size.");
ABSL_FLAG(std::string, python, "",
          "A Python with the other runtimes, as tools/bench/inference/peers/install.sh makes.");
ABSL_FLAG(std::vector<std::string>, dlrms,
          std::vector<std::string>({"dlrm", "dlrm_bags", "narrow"}),
          "For inference, precision, hits and misses: the generated models to time.");
ABSL_FLAG(std::vector<std::string>, models, {},
          "For inference, precision, hits and misses: folders of NAME/model.onnx, or single such "
          "NAMEs.");
ABSL_FLAG(
    std::vector<std::string>, contestants, {},
    "For inference: some of onnxruntime, openvino, pytorch, python and server. Default: all.");
ABSL_FLAG(bool, avx512, true, "Whether Larder, OpenVINO and PyTorch may use AVX-512.");
ABSL_FLAG(std::string, table_size, "0",
          "For beyond_memory: the size of all tables, or 0 for 1.15 times the machine's memory.");

namespace larder {
namespace {

struct Suite {
  std::string_view name;
  std::string_view summary;
  absl::StatusOr<TextTable> (*run)(const BenchOptions&);
};

absl::StatusOr<TextTable> BeyondMemory(const BenchOptions& options) {
  const absl::StatusOr<int64_t> bytes = ParseByteSize(absl::GetFlag(FLAGS_table_size));
  if (!bytes.ok()) return Annotate(bytes.status(), "--table_size");
  return BeyondMemorySuite({options.threads, options.seconds, options.work_dir, *bytes});
}

constexpr std::array kSuites = {
    Suite{"inference", "Milliseconds for a batch, with resident tables, against other runtimes",
          InferenceSuite},
    Suite{"precision", "Speed-ups of quantised rows and of bf16 and int8 layers over float32",
          PrecisionSuite},
    Suite{"load", "Loading dlrm_bags, cold and warm, against ONNX Runtime", LoadSuite},
    Suite{"function_cache", "A function cache hit against a mutex and a map", FunctionCacheSuite},
    Suite{"hit_rate", "Hit rate with room for a tenth of the rows, against LRU and Belady",
          HitRateSuite},
    Suite{"hits", "Cached tables when every id hits, against resident tables", HitsSuite},
    Suite{"misses", "larder-run with a 10% cache, against resident tables and bare reads",
          MissesSuite},
    Suite{"miss_sources", "dlrm with a 10% cache over each store, with and without lookahead",
          MissSourcesSuite},
    Suite{"callers", "Several callers of dlrm with one thread each, against one", CallersSuite},
    Suite{"cache_size", "dlrm at several cache sizes, against resident tables", CacheSizeSuite},
    Suite{"direct_io", "dlrm with a 10% cache and direct I/O, against the disk", DirectIoSuite},
    Suite{"prefetch", "dlrm with a 10% cache on sim, with copies as slow as compute",
          PrefetchSuite},
    Suite{"files", "dlrm from and to each file format, against .npy", FilesSuite},
    Suite{"whole_job", "larder-run from start to exit, against a script over ONNX Runtime",
          WholeJobSuite},
    Suite{"predict", "InferenceSession.predict on tables and frames, against run", PredictSuite},
    Suite{"scheduler", "dlrm behind the scheduler: batching, overhead and unequal replicas",
          SchedulerSuite},
    Suite{"serve", "dlrm over HTTP and gRPC, at half and at twice capacity", ServeSuite},
    Suite{"serve_cost", "The server's CPU time against Model::Run, with and without merging",
          ServeCostSuite},
    Suite{"freshness", "How soon a server shows an update, against its polling interval",
          FreshnessSuite},
    Suite{"store", "Importing 100 times --rows keyed rows, and updating them under a server",
          StoreSuite},
    Suite{"training", "Training dlrm and experts, resident and with a 10% cache, against PyTorch",
          TrainingSuite},
    Suite{"torch_modules", "Training dlrm in PyTorch with larder.torch, against nn.EmbeddingBag",
          TorchModulesSuite},
    Suite{"beyond_memory", "Tables larger than memory, cold and restarted, against ONNX Runtime",
          BeyondMemory},
};

std::string Usage() {
  std::string text =
      "Times Larder against its alternatives, and prints Markdown.\n\n"
      "Usage:\n  larder-bench [SUITE...] [FLAGS]\n\nSuites (default: all but beyond_memory):\n";
  for (const Suite& suite : kSuites) {
    absl::StrAppendFormat(&text, "  %-16s%s\n", suite.name, suite.summary);
  }
  return text + "\nExample:\n  larder-bench inference --threads=2 --batch_sizes=1,64\n";
}

absl::StatusOr<BenchOptions> OptionsFromFlags() {
  constexpr int64_t kMaxBatchSize = 1 << 20;
  const int threads = absl::GetFlag(FLAGS_threads);
  BenchOptions options = {.threads = threads == 0 ? UsableCores() : threads,
                          .rows = absl::GetFlag(FLAGS_rows),
                          .seconds = absl::GetFlag(FLAGS_seconds),
                          .batches = absl::GetFlag(FLAGS_batches),
                          .cases = absl::GetFlag(FLAGS_cases),
                          .work_dir = absl::GetFlag(FLAGS_work_dir),
                          .keep_dir = absl::GetFlag(FLAGS_keep_dir),
                          .ratings = absl::GetFlag(FLAGS_ratings),
                          .plot = absl::GetFlag(FLAGS_plot),
                          .python = absl::GetFlag(FLAGS_python),
                          .valkey = absl::GetFlag(FLAGS_valkey),
                          .dlrms = absl::GetFlag(FLAGS_dlrms),
                          .models = absl::GetFlag(FLAGS_models),
                          .contestants = absl::GetFlag(FLAGS_contestants),
                          .avx512 = absl::GetFlag(FLAGS_avx512)};
  if (options.threads < 1 || options.rows < 1 || options.batches < 1 || !(options.seconds >= 0)) {
    return absl::InvalidArgumentError(
        "--threads, --rows, --batches and --seconds must be positive");
  }
  for (const std::string& text : absl::GetFlag(FLAGS_batch_sizes)) {
    int64_t& size = options.batch_sizes.emplace_back();
    if (!absl::SimpleAtoi(text, &size) || size < 1 || size > kMaxBatchSize) {
      return absl::InvalidArgumentError(
          absl::StrCat("--batch_sizes: ", Quoted(text), " is not from 1 to ", kMaxBatchSize));
    }
  }
  if (options.batch_sizes.empty()) return absl::InvalidArgumentError("--batch_sizes is empty");
  return options;
}

// The environment variables turn AVX-512 off in the libraries inside OpenVINO and PyTorch. ONNX
// Runtime has no such switch.
void DisableAvx512Everywhere() {
  setenv("ATEN_CPU_CAPABILITY", "avx2", /*replace=*/1);
  for (const char* name :
       {"FBGEMM_ENABLE_INSTRUCTIONS", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA"}) {
    setenv(name, "AVX2", /*replace=*/1);
  }
  DisableAvx512();
}

absl::Status Main(absl::Span<const std::string> names) {
  for (const std::string& name : names) {
    if (std::ranges::find(kSuites, name, &Suite::name) != kSuites.end()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("no suite ", Quoted(name), "; --help lists them"));
  }
  LARDER_ASSIGN_OR_RETURN(const BenchOptions options, OptionsFromFlags());
  if (!options.avx512) DisableAvx512Everywhere();
  LARDER_RETURN_IF_ERROR(
      Print(absl::StrFormat("%s; threads: %d; linked ONNX Runtime %s; rows in a table: %d\n",
                            CpuName(), options.threads, OnnxRuntimeVersion(), options.rows)));
  for (const Suite& suite : kSuites) {
    if (!names.empty() && std::ranges::find(names, suite.name) == names.end()) continue;
    if (names.empty() && suite.run == BeyondMemory) continue;
    const absl::StatusOr<TextTable> table = suite.run(options);
    if (!table.ok()) return Annotate(table.status(), suite.name);
    if (table->size() == 1) {
      if (names.empty()) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(suite.name, ": --cases names none of its cases"));
    }
    LARDER_RETURN_IF_ERROR(
        Print(absl::StrCat("\n### ", suite.summary, "\n\n", FormatMarkdownTable(*table))));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  return larder::RunCommand({"larder-bench", larder::Usage(), larder::Main}, argc, argv);
}
