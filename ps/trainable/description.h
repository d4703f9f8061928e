// Describes a trainable table: everything about it except the rows that have been written. The
// types here are plain values.

#ifndef LARDER_PS_TRAINABLE_DESCRIPTION_H_
#define LARDER_PS_TRAINABLE_DESCRIPTION_H_

#include <cstdint>
#include <optional>
#include <string>

#include "ps/optimizer.h"
#include "ps/store/row_store.h"
#include "ps/trainable/shard.h"

namespace larder::ps {

// What a row holds until it is written: the values of FillRandomRow, or zeros for `zero_id`.
struct InitialRows {
  uint64_t seed = 0;
  float scale = 1;
  std::optional<int64_t> zero_id;

  friend bool operator==(const InitialRows&, const InitialRows&) = default;
};

// The optimizer state that each row has.
struct OptimizerState {
  Optimizer::Kind kind = Optimizer::Kind::kSgd;
  // What each number of the state starts as.
  float initial_value = 0;

  friend bool operator==(const OptimizerState&, const OptimizerState&) = default;
};

struct TableDescription {
  int64_t state_width() const { return Optimizer{state.kind}.StateWidth(width); }
  // Describes the shard's records, by slot.
  TableSchema schema() const {
    return {.name = name,
            .rows = shard.SlotsFor(rows.value_or(0)),
            .width = width,
            .keyed = !rows.has_value(),
            .state_width = state_width()};
  }

  friend bool operator==(const TableDescription&, const TableDescription&) = default;

  // For messages.
  std::string name;
  // Unset for a keyed table, which has a row for every int64.
  std::optional<int64_t> rows;
  int64_t width = 0;
  InitialRows initial;
  OptimizerState state;
  int64_t steps = 0;
  // The part of the table that is held. All other members describe the whole table.
  Shard shard;
};

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_DESCRIPTION_H_
