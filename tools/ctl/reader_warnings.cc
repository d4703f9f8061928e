#include "tools/ctl/reader_warnings.h"

#include "absl/strings/str_cat.h"
#include "ps/store/history.h"
#include "tools/cli/command.h"

namespace larder {

void WarnIfPassedOver(const ps::Generation& generation,
                      const std::vector<ps::Generation>& published) {
  if (!generation.spec.fingerprint.empty()) return;
  const ps::Generation* owned = nullptr;
  for (const ps::Generation& other : published) {
    if (!other.spec.fingerprint.empty() && ps::HaveSameTableNames(other.spec, generation.spec))
      owned = &other;
  }
  if (owned == nullptr) return;
  PrintDiagnostic(absl::StrCat("warning: ", generation.name(),
                               " belongs to no weights, so the model that ", owned->name(),
                               " belongs to will not take it; --model ties rows to a model"));
}

void WarnOfPin(const ps::Generation& generation, const std::vector<ps::Generation>& published) {
  for (const ps::Generation& other : published) {
    if (!other.pinned || other.number >= generation.number) continue;
    PrintDiagnostic(absl::StrCat("warning: ", other.name(),
                                 " is pinned, and its readers stay there until `store unpin`"));
  }
}

}  // namespace larder
