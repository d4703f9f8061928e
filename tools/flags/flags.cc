#include "tools/flags/flags.h"

#include <string_view>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/settings/settings.h"
#include "ps/cache_size.h"
#include "tools/cli/command.h"
#include "tools/flags/store_flags.h"

ABSL_FLAG(std::string, device, "cpu",
          "Where the model runs: cpu, cuda:0, ascend:0, or sim:0, the test device. A comma list "
          "spreads the tables over a group.");
ABSL_FLAG(int, threads, 0, "How many threads compute; 0 means the cores that the process may use.");
ABSL_FLAG(std::string, precision, "float32",
          "For scoring: float32, or bf16 or int8 for faster and less exact dense layers.");
ABSL_FLAG(larder::CacheSize, device_cache, {},
          "Device memory for all tables' rows: 512MiB, 2G, 10% of the tables, or auto.");
ABSL_FLAG(larder::CacheSize, host_cache, {},
          "Host memory for rows, behind the device's. On a CPU the two add up to one cache.");
ABSL_FLAG(larder::CacheSize, work_memory, {},
          "Host memory for the batches or requests in progress: 512MiB, 10% of the memory that the "
          "process may use, or auto for a third of it.");
ABSL_FLAG(bool, direct_io, false, "Read cached tables' rows past the page cache.");
ABSL_FLAG(std::string, cache_dir, "",
          "The compile cache, or off. Default: $LARDER_CACHE_DIR, $XDG_CACHE_HOME/larder or "
          "~/.cache/larder.");
ABSL_FLAG(std::string, config, "",
          "The model's settings: stores, placeholders and the treatment of ids. Default: the "
          "larder.txtpb beside the model, if there is one.");
ABSL_FLAG(bool, optimize, true, "Run the compiler passes that only add speed.");
ABSL_FLAG(bool, fallback, true, "Let ONNX Runtime run the operators that Larder lacks.");
ABSL_FLAG(bool, explain_miss, false, "Say why the compile cache missed.");

namespace larder {

absl::StatusOr<RuntimeOptions> RuntimeOptionsFromFlags(bool store_fail_fast) {
  if (!StoreFromFlags().empty())
    LARDER_RETURN_IF_ERROR(ps::ValidateNamespace(NamespaceFromFlags()));
  LARDER_ASSIGN_OR_RETURN(RuntimeOptions options,
                          RuntimeOptionsFor({.device = absl::GetFlag(FLAGS_device),
                                             .threads = absl::GetFlag(FLAGS_threads),
                                             .precision = absl::GetFlag(FLAGS_precision),
                                             .device_cache = absl::GetFlag(FLAGS_device_cache),
                                             .host_cache = absl::GetFlag(FLAGS_host_cache),
                                             .work_memory = absl::GetFlag(FLAGS_work_memory),
                                             .direct_io = absl::GetFlag(FLAGS_direct_io),
                                             .cache_dir = absl::GetFlag(FLAGS_cache_dir),
                                             .store = StoreFromFlags(),
                                             .store_timeout_ms = StoreTimeoutFromFlags(),
                                             .store_fail_fast = store_fail_fast}));
  options.warn = [](std::string_view text) { PrintDiagnostic(absl::StrCat("warning: ", text)); };
  return options;
}

LoadOptions LoadOptionsFromFlags() {
  return {.optimize = absl::GetFlag(FLAGS_optimize),
          .fallback = absl::GetFlag(FLAGS_fallback),
          .explain_miss = absl::GetFlag(FLAGS_explain_miss),
          .config_path = absl::GetFlag(FLAGS_config),
          .store_namespace = NamespaceFromFlags(/*otherwise=*/""),
          .generation = GenerationFromFlags()};
}

std::string CacheDirFromFlags() { return CacheFolderFor(absl::GetFlag(FLAGS_cache_dir)); }

void ExplainMissIfAsked(const LoadReport& report) {
  if (!absl::GetFlag(FLAGS_explain_miss)) return;
  PrintDiagnostic(absl::StrCat("compile cache ", NameOf(report.compile_cache),
                               report.miss_explanation.empty() ? "" : ": ",
                               report.miss_explanation));
}

}  // namespace larder
