// Chooses the generation that a model reads from one namespace of one store. The rules are in
// "Which generation" in docs/reference/config.md.

#ifndef LARDER_FLOW_MODEL_TABLES_ROW_ORIGIN_H_
#define LARDER_FLOW_MODEL_TABLES_ROW_ORIGIN_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/tables/ownership.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

// A namespace of a store that supplies some of a model's tables, with what the model requires of a
// generation there. Not thread-safe.
struct RowOrigin {
  // Returns the named generation. Without a name, returns the pinned or else the newest of the
  // generations that suit the model. NotFound, with the likely reason, if none suits. Also fails if
  // a pinned or newer generation is damaged, since that may be the one that the user meant.
  absl::StatusOr<ps::Generation> Choose(Ownership& ownership) const;

  // Unavailable if `generation` has been dropped. OK if the store cannot say.
  absl::Status CheckNotDropped() const;

  // Names a generation for messages, as in "rocksdb:/data/rows: generation default/3".
  std::string Describe(const ps::Generation& which) const;

  std::shared_ptr<const ps::Store> store;
  std::string store_namespace;
  // The number of the generation that the options or the config name, or 0.
  int64_t named = 0;
  // A preferred generation that suits the model is chosen ahead of the pinned and the newest. It
  // may have been dropped, as long as its rows are kept. A resumed training run uses this.
  std::vector<ps::GenerationId> preferred;
  // The tables that the model reads here, by their names in the store.
  std::vector<std::string> tables;
  // Whether any of those tables is not a placeholder. Such a table is a copy of a weight in the
  // model's file, so the generation must belong to exactly these weights.
  bool has_own_tables = false;
  bool own_rows_only = false;
  // Called once for each pinned or newer generation that is skipped but was probably meant for the
  // model.
  std::function<void(std::string_view)> warn;
  mutable int64_t warned_up_to = 0;

  ps::Generation generation;  // The generation in use.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_ROW_ORIGIN_H_
