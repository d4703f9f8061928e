#include "flow/model/store_jobs/drop.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "ps/store/history.h"

namespace larder {
namespace {

absl::Status DropOne(const ps::Store& store, const ps::Generation& generation,
                     const StoreProgress& progress) {
  if (progress) LARDER_RETURN_IF_ERROR(progress("Dropping generation " + generation.name(), 0));
  return store.Drop(generation.spec.store_namespace, generation.number);
}

}  // namespace

absl::StatusOr<std::string> DropGeneration(const LazyStore& store, int64_t number,
                                           const StoreProgress& progress) {
  LARDER_ASSIGN_OR_RETURN(const ps::Store target, store.Open());
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation,
                          target.Get(store.store_namespace(), number));
  LARDER_ASSIGN_OR_RETURN(const auto descendants, ps::DescendantsOf(target, generation));
  LARDER_RETURN_IF_ERROR(DropOne(target, generation, progress));
  return absl::StrJoin(descendants, ", ",
                       [](std::string* out, const ps::Generation& each) { *out += each.name(); });
}

absl::Status DropAllButNewest(const LazyStore& store, int64_t keep,
                              absl::FunctionRef<absl::Status(int64_t number)> dropped,
                              const StoreProgress& progress) {
  LARDER_ASSIGN_OR_RETURN(const ps::Store target, store.Open());
  if (keep < 1) return absl::InvalidArgumentError("--keep_newest must be at least 1");
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> old,
                          ps::SupersededGenerations(target, store.store_namespace(), keep));
  for (const ps::Generation& each : old) {
    LARDER_RETURN_IF_ERROR(DropOne(target, each, progress));
    LARDER_RETURN_IF_ERROR(dropped(each.number));
  }
  return absl::OkStatus();
}

}  // namespace larder
