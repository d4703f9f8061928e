// Loading ONNX models onto a device.

#ifndef LARDER_FLOW_MODEL_RUNTIME_H_
#define LARDER_FLOW_MODEL_RUNTIME_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "base/trace.h"
#include "device/device.h"
#include "device/tensor.h"
#include "flow/model/config/config.h"
#include "flow/model/model.h"
#include "ps/cache_size.h"
#include "ps/store/store.h"

namespace larder {

class FunctionLibrary;

struct RuntimeOptions {
  // One device, or a group of one kind, as in "sim:0,sim:1". Each table then lies whole on one of
  // them, and the rest of the model runs on the first.
  std::string device = "cpu";
  // The kinds of device that `device` may name besides the CPU.
  std::vector<Backend> backends;

  // Outlives the runtime and its models. If null, the runtime has its own, of `threads` threads, or
  // with 0, of one for each core that the process may use.
  ThreadPool* pool = nullptr;
  int threads = 0;

  // Totals over all tables of all of the runtime's models. The devices of a group get equal shares
  // of a number of bytes, and each gets a percentage of its own tables.
  CacheSize device_cache;
  CacheSize host_cache;
  // Whether rows are read past the page cache: from the model's files, a trainer's folder and the
  // stores that configs name.
  bool direct_io = false;
  // If set, rows come from a generation in it instead; see ImportTables. It takes the place of
  // the store that a config names for a whole model.
  std::shared_ptr<const ps::Store> store;
  // The kinds of store that configs may name, and how those are opened.
  std::vector<ps::StoreBackend> store_backends;
  ps::StoreOptions store_options;

  // The compile cache's folder. Empty turns the cache off; "off" is a folder like any other.
  std::string cache_dir;
  // How many models the runtime, and each of its libraries, keeps loaded for later calls.
  int max_kept_models = 16;

  // ONNX Runtime, as dlopen finds it. Opened only for a model that falls back.
  std::string onnx_runtime_library = "libonnxruntime.so.1";

  // If set, gets a span for each batch, kernel, copy and fetch. To time them, a device is waited
  // for after each.
  std::shared_ptr<Trace> trace;

  // Hears of trouble that does not stop the work, such as an unwritable compile cache. Called on
  // whichever thread is loading or running a model.
  std::function<void(std::string_view)> warn;
};

struct LoadOptions {
  // Whether the passes that only add speed run.
  bool optimize = true;
  // Whether what Larder cannot run itself may go to ONNX Runtime. See docs/fallback.md.
  bool fallback = true;
  // Whether to fill in LoadReport::miss_explanation.
  bool explain_miss = false;
  // Values to use in place of the file's, by the weights' names, with the same types and shapes.
  // They are copied, and the runtime does not keep such a model for later loads.
  std::map<std::string, Tensor> weights;
  // The model's settings; or else the file that holds them; or else the larder.txtpb beside the
  // model, if there is one.
  std::optional<ModelConfig> config;
  std::string config_path;
  // Unless empty or 0, they take the place of the config's. A generation that is named is read
  // whichever weights it belongs to; docs/config.md says which is taken otherwise.
  std::string store_namespace;
  int64_t generation = 0;
  // Whether Model::Refresh moves the model to other generations, for all who share it.
  bool follow_updates = false;
};

enum class CacheOutcome : uint8_t { kOff, kMiss, kHit };

struct LoadReport {
  // Whether the runtime already held the model. If so, the compile cache was not asked.
  bool function_cache_hit = false;
  CacheOutcome compile_cache = CacheOutcome::kOff;
  std::string miss_explanation;
};

// A device or a group, with its row caches, compile cache and loaded models. Thread-safe.
class Runtime {
 public:
  // Fails as OpenDevice does, or with InvalidArgument for a group that repeats a device, mixes
  // kinds or has more than 64.
  static absl::StatusOr<std::unique_ptr<Runtime>> Create(RuntimeOptions options);

  virtual ~Runtime() = default;

  // Loads an ONNX file, or returns the model already loaded from it if its files, config and
  // generations are still the right ones. The files stay open while the model lives: replace them
  // by renaming, never in place. Messages start with the path. NotFound for a missing file;
  // InvalidArgument or DataLoss for a damaged one; Unimplemented, listing them all, for operators
  // that neither Larder nor the fallback runs; FailedPrecondition if the fallback is needed and
  // cannot be opened. With a store, NotFound if it has no such generation, and FailedPrecondition
  // if that is unfinished or has other tables.
  virtual absl::StatusOr<std::shared_ptr<const Model>> Load(const std::string& path,
                                                            const LoadOptions& options = {},
                                                            LoadReport* report = nullptr) = 0;

  // Stops keeping the model from `path`. It goes when its last user lets go of it.
  virtual void Unload(const std::string& path) = 0;

  // An empty library on this device, with these caches. It may outlive the runtime.
  virtual std::unique_ptr<FunctionLibrary> NewLibrary() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_RUNTIME_H_
