// The compile cache keeps compiled artifacts in a folder on disk, so that later runs and other
// processes need not compile them again. See docs/reference/compile_cache.md.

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

// Returns $LARDER_CACHE_DIR, else $XDG_CACHE_HOME/larder, else $HOME/.cache/larder. Returns an
// empty string, which turns the cache off, if none of these is set or $LARDER_CACHE_DIR is "off".
std::string DefaultCompileCacheFolder();

inline constexpr int64_t kDefaultCompileCacheBytes = int64_t{256} << 20;

struct CompileCacheOptions {
  // The cache's folder. The first miss creates it, private to the user. If empty, every call
  // compiles and nothing is stored.
  std::string folder;
  // Each write evicts the least recently used entries until the rest fit in this size.
  int64_t max_bytes = kDefaultCompileCacheBytes;
  // How long to wait while another thread or process compiles the same key, before compiling too.
  std::chrono::milliseconds max_wait = std::chrono::minutes(1);
  // Called on the calling thread with one line for each problem that does not fail the call.
  std::function<void(std::string_view)> warn;
};

struct CompileRequest {
  // Optionally validates a stored entry. If it returns an error, the lookup is a miss and the entry
  // is replaced. It may run twice; on a hit, its last run saw the sections that are returned. It is
  // never called on what this call compiled.
  std::function<absl::Status(const Sections&)> accept;
  // Tells people what the entry was made for, such as a model's path. Not part of the key.
  std::string label;
  // Whether to fill in CompileResult::miss_explanation, which reads other entries.
  bool explain_miss = false;
};

struct CompileResult {
  Sections sections;
  bool hit = false;
  // Why the lookup missed, in one line: how the entry is damaged, why `accept` rejected it, or
  // which parts of the key differ from the most similar entry.
  std::string miss_explanation;
};

// Holds no state beyond its options, and touches no file until GetOrCompile is called. The caller
// owns each result. Thread-safe.
class CompileCache {
 public:
  using Compiler = absl::FunctionRef<absl::StatusOr<Sections>()>;

  explicit CompileCache(CompileCacheOptions options) : options_(std::move(options)) {}

  // Returns the sections stored under `key`, or calls `compile` and stores its result. When several
  // threads or processes miss together, one compiles and the others then hit. The only error is
  // that of `compile`, which is not cached. A problem with the folder causes only a warning.
  absl::StatusOr<CompileResult> GetOrCompile(const CompileKey& key, Compiler compile,
                                             const CompileRequest& request = {}) const;

 private:
  CompileCacheOptions options_;
};

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_COMPILE_CACHE_H_
