#include "flow/model/store_jobs/reader_warnings.h"

#include "absl/strings/str_cat.h"

namespace larder {

std::vector<std::string> ReaderWarnings(const ps::Store& store, const ps::Generation& generation) {
  const auto others = store.List(generation.spec.store_namespace);
  if (!others.ok()) return {};
  const ps::Generation* owned = nullptr;
  const ps::Generation* pinned = nullptr;
  for (const ps::Generation& other : *others) {
    if (!other.published) continue;
    if (!other.spec.fingerprint.empty() && ps::HaveSameTableNames(other.spec, generation.spec))
      owned = &other;
    if (other.pinned && other.number < generation.number) pinned = &other;
  }
  std::vector<std::string> warnings;
  if (owned != nullptr && generation.parent == 0 && generation.spec.fingerprint.empty()) {
    warnings.push_back(absl::StrCat(generation.name(), " belongs to no weights, so the model that ",
                                    owned->name(),
                                    " belongs to will not take it; --model ties rows to a model"));
  }
  if (pinned != nullptr)
    warnings.push_back(pinned->name() + " is pinned, and its readers stay there until `store unpin`");
  return warnings;
}

}  // namespace larder
