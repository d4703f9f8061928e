// The options for creating a Runtime and for loading a model into it, and the report of a load.

#ifndef LARDER_FLOW_MODEL_OPTIONS_H_
#define LARDER_FLOW_MODEL_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/memory/memory_budget.h"
#include "base/system.h"
#include "base/thread_pool.h"
#include "base/trace.h"
#include "device/device.h"
#include "device/precision.h"
#include "device/tensor.h"
#include "flow/model/config/config.h"
#include "ps/cache_size.h"
#include "ps/store/store.h"

namespace larder {

// A third of the memory that the process may use. Row caches take up to half of it by default.
inline int64_t DefaultWorkMemory() { return MemoryLimit() / 3; }

struct RuntimeOptions {
  // One device, or a group of devices of one kind, as in "sim:0,sim:1". In a group, each table lies
  // whole on one device, and the rest of the model runs on the first device.
  std::string device = "cpu";
  // The kinds of device that `device` may name besides the CPU.
  std::vector<Backend> backends;

  // The caller's thread pool, which must outlive the runtime and its models. If null, the runtime
  // creates a pool of `threads` threads, where 0 means one for each core that the process may use.
  ThreadPool* pool = nullptr;
  int threads = 0;

  // The precision of large dense layers, in scoring. If the device would be no faster for it, the
  // runtime warns and takes the next finer precision that is.
  Precision precision = Precision::kFloat32;

  // The row cache's budgets, as totals over all tables of all of the runtime's models. The devices
  // of a group get equal shares of a size in bytes. A percentage applies to each device's own
  // tables.
  CacheSize device_cache;
  CacheSize host_cache;
  // The host memory for the scratch space and outputs of all runs in progress. Runtimes may share a
  // budget. If null, the runtime has one of its own, of DefaultWorkMemory() bytes.
  std::shared_ptr<MemoryBudget> work_memory;
  // Whether reads of rows bypass the page cache. This applies to the model's files, a trainer's
  // folder and the stores that configs name.
  bool direct_io = false;
  // If set, rows come from a generation in this store instead of the model's files; see
  // ImportTables. It replaces the store that a config names for a whole model.
  std::shared_ptr<const ps::Store> store;
  // The kinds of store that configs may name, and how those are opened.
  std::vector<ps::StoreBackend> store_backends;
  ps::StoreOptions store_options;

  // The compile cache's folder. Empty turns the cache off; "off" is a folder like any other.
  std::string cache_dir;
  // How many models the runtime, and each of its libraries, keeps loaded for later calls.
  int max_kept_models = 16;

  // The name or path of ONNX Runtime, for dlopen. Opened only for a model that needs the fallback.
  std::string onnx_runtime_library = "libonnxruntime.so.1";

  // If set, records a span for each batch, kernel, copy and fetch. To time the spans, the device is
  // synchronised after each.
  std::shared_ptr<Trace> trace;

  // Called for problems that do not stop the work, such as an unwritable compile cache, on
  // whichever thread is loading or running a model.
  std::function<void(std::string_view)> warn;
};

struct LoadOptions {
  // Whether to run the compiler passes that only improve speed.
  bool optimize = true;
  // Whether ONNX Runtime may run the nodes that Larder cannot. See docs/reference/fallback.md.
  bool fallback = true;
  // Whether to fill in LoadReport::miss_explanation.
  bool explain_miss = false;
  // Values to use in place of the file's, by the weights' names, with the same types and shapes.
  // They are copied, and the runtime does not keep such a model for later loads.
  std::map<std::string, Tensor> weights;
  // The model's config. If unset, it is read from `config_path` or, if that is empty, from the
  // larder.txtpb beside the model, if there is one.
  std::optional<ModelConfig> config;
  std::string config_path;
  // Unless empty or 0, these replace the config's namespace and generation. A named generation is
  // read whichever weights it belongs to. docs/reference/config.md says which generation is read
  // otherwise.
  std::string store_namespace;
  int64_t generation = 0;
  // Whether Model::Refresh may move the model to other generations.
  bool follow_updates = false;
};

// Whether the options name a config or a generation, which can suit only one model. A pipeline or a
// repository of several ONNX models is then refused.
inline bool IsForOneModel(const LoadOptions& options) {
  return options.generation != 0 || options.config.has_value() || !options.config_path.empty();
}

enum class CacheOutcome : uint8_t { kOff, kMiss, kHit };

// Returns "off", "miss" or "hit".
constexpr std::string_view NameOf(CacheOutcome outcome) {
  if (outcome == CacheOutcome::kOff) return "off";
  return outcome == CacheOutcome::kHit ? "hit" : "miss";
}

struct LoadReport {
  // Whether the runtime already held the model. If so, the compile cache was not asked.
  bool function_cache_hit = false;
  CacheOutcome compile_cache = CacheOutcome::kOff;
  std::string miss_explanation;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_OPTIONS_H_
