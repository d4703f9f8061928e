// The jobs that remove generations from a store. They are thread-safe, use their arguments only
// during the call, and fail as ps::Store::Drop does.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_DROP_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_DROP_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/model/store_jobs/lazy_store.h"
#include "flow/model/store_jobs/store_progress.h"

namespace larder {

// Dropping a bad update does not take its rows out of the generations that were built on it.
// Returns the names of those generations, as in "default/4, default/5", or "" if there are none.
absl::StatusOr<std::string> DropGeneration(const LazyStore& store, int64_t number,
                                           const StoreProgress& progress = nullptr);

// Drops the generations that ps::SupersededGenerations returns, and calls `dropped` after each.
absl::Status DropAllButNewest(const LazyStore& store, int64_t keep,
                              absl::FunctionRef<absl::Status(int64_t number)> dropped,
                              const StoreProgress& progress = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_DROP_H_
