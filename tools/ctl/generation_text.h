// Helpers with which the store commands describe a generation and its size in their messages.

#ifndef LARDER_TOOLS_CTL_GENERATION_TEXT_H_
#define LARDER_TOOLS_CTL_GENERATION_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "ps/store/generation.h"

namespace larder {

int64_t RowsOf(const ps::Generation& generation);
int64_t BytesOf(const ps::Generation& generation);

// Returns the count with its noun, as in "1 row" and "2 rows".
std::string Counted(int64_t count, std::string_view noun);

// Returns text such as "generation default/3 (2 tables, 4000 rows, 1.0 MiB)".
std::string Summary(const ps::Generation& generation);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_GENERATION_TEXT_H_
