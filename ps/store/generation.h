// One version of all of a model's tables.

#ifndef LARDER_PS_STORE_GENERATION_H_
#define LARDER_PS_STORE_GENERATION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ps/store/row_store.h"

namespace larder::ps {

inline constexpr char kDefaultNamespace[] = "default";

// What the writer of a generation decides.
struct GenerationSpec {
  // InvalidArgument for a bad namespace, a bad schema, or two tables of one name.
  absl::Status Validate() const;

  // The namespace: up to 64 letters, digits, '_', '-' and '.', the first not a '.'.
  std::string space = kDefaultNamespace;
  // Names the weights that the rows belong to.
  std::string fingerprint;
  std::vector<TableSchema> tables;
  // Whatever else the writer wants to record. Keys that start with "store." are the store's.
  std::map<std::string, std::string, std::less<>> notes;

  friend bool operator==(const GenerationSpec&, const GenerationSpec&) = default;
};

struct Generation {
  // "default/3".
  std::string name() const;

  GenerationSpec spec;
  // Counts up from 1 within the namespace, and is never used again.
  int64_t number = 0;
  // Random, so that even a store that was wiped and filled again is not mistaken for the old one.
  uint64_t stamp = 0;
  int64_t created_unix_seconds = 0;
  // A published generation is whole and never changes. Any other is never read.
  bool published = false;
  // If not OK, the generation's record cannot be read, and only its name is known.
  absl::Status damage;

  friend bool operator==(const Generation&, const Generation&) = default;
};

absl::Status ValidateNamespace(std::string_view space);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATION_H_
