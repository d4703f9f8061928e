// Compiled artifacts on disk, shared between runs and processes. See
// docs/reference/compile_cache.md.

#ifndef LARDER_CACHE_COMPILE_COMPILE_CACHE_H_
#define LARDER_CACHE_COMPILE_COMPILE_CACHE_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cache/compile/key.h"
#include "cache/compile/sections.h"

namespace larder {

// $LARDER_CACHE_DIR, else $XDG_CACHE_HOME/larder, else $HOME/.cache/larder. Empty, which turns a
// cache off, if none of them is set or the first is "off".
std::string DefaultCompileCacheFolder();

inline constexpr int64_t kDefaultCompileCacheBytes = int64_t{256} << 20;

struct CompileCacheOptions {
  // Made at the first miss, private to the user. If empty, every call compiles and stores nothing.
  std::string folder;
  // Each write evicts the least recently used entries beyond this.
  int64_t max_bytes = kDefaultCompileCacheBytes;
  // How long to wait for another's compile of the same key before compiling as well.
  std::chrono::milliseconds max_wait = std::chrono::minutes(1);
  // Gets one line for each trouble that does not stop the call, on the calling thread.
  std::function<void(std::string_view)> warn;
};

struct CompileRequest {
  // Judges a stored entry. An error makes it a miss, and the entry is replaced. May run twice; on a
  // hit, its last run saw the sections returned. Never sees what this call compiled.
  std::function<absl::Status(const Sections&)> accept;
  // Tells people what the entry was made for, such as a model's path. Not part of the key.
  std::string label;
  // Whether to fill in CompileResult::miss_explanation, which reads other entries.
  bool explain_miss = false;
};

struct CompileResult {
  Sections sections;
  bool hit = false;
  // One line: the damage, the reason for rejection, or the parts that differ from the nearest
  // entry.
  std::string miss_explanation;
};

// Holds no state beyond its options and touches no file until it is asked. Thread-safe.
class CompileCache {
 public:
  using Compiler = absl::FunctionRef<absl::StatusOr<Sections>()>;

  explicit CompileCache(CompileCacheOptions options) : options_(std::move(options)) {}

  // Returns the sections stored under `key`, or calls `compile` and stores its result. Of the
  // threads and processes that miss together, one compiles and the rest then hit. Fails only with
  // the error of `compile`, which is not stored: trouble with the folder costs a warning.
  absl::StatusOr<CompileResult> GetOrCompile(const CompileKey& key, Compiler compile,
                                             const CompileRequest& request = {}) const;

 private:
  CompileCacheOptions options_;
};

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_COMPILE_CACHE_H_
