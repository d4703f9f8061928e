// The settings that Larder's binaries take as flags and its Python package as keyword arguments,
// and the runtime options that they stand for. This library links every device backend and every
// kind of store. The functions are thread-safe.

#ifndef LARDER_FLOW_MODEL_SETTINGS_SETTINGS_H_
#define LARDER_FLOW_MODEL_SETTINGS_SETTINGS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "device/device.h"
#include "flow/model/options.h"
#include "ps/cache_size.h"
#include "ps/store/store.h"

namespace larder {

// A plain value. docs/reference/command_line.md describes each setting, as the flag of that name.
struct Settings {
  std::string device = "cpu";
  int threads = 0;
  std::string precision = "float32";
  CacheSize device_cache;
  CacheSize host_cache;
  CacheSize work_memory;
  bool direct_io = false;
  std::string cache_dir;
  std::string store;
  int store_timeout_ms = static_cast<int>(ps::StoreOptions().timeout.count());
  // See ps::StoreOptions::fail_fast. It has no flag: servers set it, and jobs do not.
  bool store_fail_fast = false;
};

// Opens the store, if there is one. InvalidArgument for a number of threads that is out of range,
// or an unknown precision; otherwise fails as WorkMemoryFor and ps::Store::Open do.
absl::StatusOr<RuntimeOptions> RuntimeOptionsFor(const Settings& settings);

// The bytes that a `work_memory` setting stands for. A percentage is of the memory that the process
// may use. InvalidArgument for less than 1 MiB.
absl::StatusOr<int64_t> WorkMemoryFor(const CacheSize& work_memory);

// The compile cache's folder for a `cache_dir` setting, or empty if the cache is off.
std::string CacheFolderFor(const std::string& cache_dir);

// Every backend but the CPU's, which every runtime has. `cache_folder` is the compile cache's
// folder, or empty.
std::vector<Backend> LinkedBackends(const std::string& cache_folder = "");

std::vector<ps::StoreBackend> LinkedStores();

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SETTINGS_SETTINGS_H_
