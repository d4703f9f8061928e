// Warnings that tell the user why models may not start using a generation that was just published.
//
// Each function warns on standard error. `published` holds the namespace's generations, oldest
// first.

#ifndef LARDER_TOOLS_CTL_READER_WARNINGS_H_
#define LARDER_TOOLS_CTL_READER_WARNINGS_H_

#include <vector>

#include "ps/store/generation.h"

namespace larder {

// Warns if `generation` is unowned, while another generation of the same tables belongs to a
// model's weights. That model will ignore the unowned generation.
void WarnIfPassedOver(const ps::Generation& generation,
                      const std::vector<ps::Generation>& published);

// Warns if an earlier generation is pinned.
void WarnOfPin(const ps::Generation& generation, const std::vector<ps::Generation>& published);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_READER_WARNINGS_H_
