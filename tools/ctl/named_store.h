// The store and the generation that the flags name, and how messages speak of generations.

#ifndef LARDER_TOOLS_CTL_NAMED_STORE_H_
#define LARDER_TOOLS_CTL_NAMED_STORE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const ps::Store>> NamedStore(bool create = false);

// Those of the namespace, oldest first.
absl::StatusOr<std::vector<ps::Generation>> PublishedGenerations(const ps::Store& store);

// --generation, or else the namespace's newest that is not known to be unfinished.
absl::StatusOr<ps::Generation> NamedOrNewest(const ps::Store& store);

int64_t RowsOf(const ps::Generation& generation);
int64_t BytesOf(const ps::Generation& generation);

// "1 row", "2 rows".
std::string Counted(int64_t count, std::string_view noun);

// "generation default/3 (2 tables, 4000 rows, 1.0 MiB)".
std::string Summary(const ps::Generation& generation);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_NAMED_STORE_H_
