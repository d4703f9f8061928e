// Telling the user why models may not move to a generation that was just published.
//
// Each function warns on standard error. `published` has the namespace's generations, oldest first.

#ifndef LARDER_TOOLS_CTL_READER_WARNINGS_H_
#define LARDER_TOOLS_CTL_READER_WARNINGS_H_

#include <vector>

#include "ps/store/generation.h"

namespace larder {

// Warns if the rows belong to no weights, and a model has rows of its own for the same tables.
void WarnIfPassedOver(const ps::Generation& generation,
                      const std::vector<ps::Generation>& published);

// Warns if an earlier generation is pinned.
void WarnOfPin(const ps::Generation& generation, const std::vector<ps::Generation>& published);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_READER_WARNINGS_H_
