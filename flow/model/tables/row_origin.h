// Choosing the generation that some of a model's tables come from.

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

// One namespace of one store, and what a model wants from it. Not thread-safe.
struct RowOrigin {
  // The named generation, or else the pinned or the newest one of those that suit the model.
  // NotFound, with the likely reason, if none does. Fails if a newer one is damaged, since it may
  // be meant.
  absl::StatusOr<ps::Generation> Choose(Ownership& ownership) const;

  // Unavailable if `generation` has been dropped. OK if the store cannot say.
  absl::Status CheckNotDropped() const;

  // "rocksdb:/data/rows: generation default/3".
  std::string Describe(const ps::Generation& which) const;

  std::shared_ptr<const ps::Store> store;
  std::string store_namespace;
  int64_t named = 0;
  // If one of these suits the model, it goes before the pinned and the newest. It may have been
  // dropped, as long as its rows are kept.
  std::vector<ps::GenerationId> preferred;
  // By their names in the store.
  std::vector<std::string> tables;
  // Whether it supplies copies of the model's own tables, which must be from these very weights.
  bool has_own_tables = false;
  bool own_rows_only = false;
  // Hears, once each, of newer generations that are passed over for having only some of the tables.
  std::function<void(std::string_view)> warn;
  mutable int64_t warned_up_to = 0;

  ps::Generation generation;  // The one in use.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_ROW_ORIGIN_H_
