// Describes a generation, which is an immutable, numbered version of a set of tables in a store.
// The types here are plain values, which own their data and may be read from any thread. Only the
// validation functions can fail.

#ifndef LARDER_PS_STORE_GENERATION_H_
#define LARDER_PS_STORE_GENERATION_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "ps/store/row_store.h"

namespace larder::ps {

inline constexpr char kDefaultNamespace[] = "default";

// The properties of a generation that its writer chooses.
struct GenerationSpec {
  // InvalidArgument for a bad namespace, a bad schema, or two tables of one name.
  absl::Status Validate() const;

  // The table's index in `tables`, if it is there.
  std::optional<size_t> PositionOf(std::string_view table) const;
  // Empty if there is no such note.
  std::string_view Note(std::string_view key) const;

  // Up to 64 letters, digits, '_', '-' and '.'. It must not start with '.'.
  std::string store_namespace = kDefaultNamespace;
  // Identifies the model weights that the rows belong to. Empty for an unowned generation.
  std::string fingerprint;
  std::vector<TableSchema> tables;
  // Any other metadata that the writer wants to record. Keys that start with "store." are reserved.
  std::map<std::string, std::string, std::less<>> notes;

  friend bool operator==(const GenerationSpec&, const GenerationSpec&) = default;
};

// Distinguishes a generation from all other generations that its namespace has or ever had.
struct GenerationId {
  int64_t number = 0;
  uint64_t stamp = 0;

  friend bool operator==(const GenerationId&, const GenerationId&) = default;
};

// The row counts of one table in an update's layer.
struct TableLayer {
  // An index into the generation's tables.
  size_t table = 0;
  int64_t upserts = 0;
  int64_t deletes = 0;
  // The upserts and deletes, plus the rows that were folded in from earlier layers.
  int64_t stored_rows = 0;

  friend bool operator==(const TableLayer&, const TableLayer&) = default;
};

struct Generation {
  enum class Kind : uint8_t {
    kImport,
    kUpdate,      // Its parent's rows, with some changed.
    kCompaction,  // Its parent's rows, stored whole again.
  };

  // "default/3".
  std::string name() const;
  GenerationId id() const { return {number, stamp}; }
  Kind kind() const {
    if (parent == 0) return Kind::kImport;
    return beneath.empty() ? Kind::kCompaction : Kind::kUpdate;
  }
  // How many layers a read may pass through before it reaches whole tables.
  size_t layer_count() const { return beneath.size(); }
  // An update's upserts and deletes, over all tables.
  int64_t changed_rows() const {
    int64_t count = 0;
    for (const TableLayer& each : table_layers) count += each.upserts + each.deletes;
    return count;
  }

  GenerationSpec spec;
  // The version of the stored format, which covers the manifest and the rows.
  int format = 1;
  // Counts up from 1 within the namespace, and is never used again.
  int64_t number = 0;
  // Random, so that even a store that was wiped and filled again is not mistaken for the old one.
  uint64_t stamp = 0;
  int64_t created_unix_seconds = 0;
  // A published generation is complete and never changes. Readers ignore unpublished generations.
  bool published = false;
  // If not OK, the generation's manifest cannot be read, and only its name is known.
  absl::Status damage;
  // Whether other writers keep this unfinished generation for Store::Resume, rather than drop it.
  bool resumable = false;
  // Whether the generation was pinned when it was listed.
  bool pinned = false;
  // The generation that this one was made from, which may have been dropped since. 0 for an import.
  int64_t parent = 0;
  uint64_t parent_stamp = 0;
  // For an update, the generations whose rows lie under its layer, oldest first: a generation with
  // whole tables, and then updates.
  std::vector<GenerationId> beneath;
  // For an update, an entry for each table that its layer has rows of, in the order of the tables.
  std::vector<TableLayer> table_layers;

  friend bool operator==(const Generation&, const Generation&) = default;
};

absl::Status ValidateNamespace(std::string_view store_namespace);

// The key of the note that holds a digest of the owner's weights. A fingerprint may cover only a
// sample of the weights, so generations whose digests differ belong to different weights even if
// their fingerprints are equal.
inline constexpr char kWeightsDigestNote[] = "model.digest";
// A key prefix. The note whose key is this prefix and a fingerprint holds the digest of further
// weights that the rows belong to.
inline constexpr char kOtherOwnerNote[] = "model.also.";
// If this note is not empty, the generation's owner never reads unowned generations.
inline constexpr char kOwnRowsOnlyNote[] = "model.own_rows_only";

// Whether both have the same table names, in any order.
bool HaveSameTableNames(const GenerationSpec& a, const GenerationSpec& b);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATION_H_
