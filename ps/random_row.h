// Gives a new row its random initial values. Checkpoints leave out the rows that were never
// written, so these values must never change. Thread-safe.

#ifndef LARDER_PS_RANDOM_ROW_H_
#define LARDER_PS_RANDOM_ROW_H_

#include <cstdint>

#include "ps/store/row_store.h"

namespace larder::ps {

// Fills the row, but not its optimizer state, with values that are uniform in [-scale, scale) and
// depend only on the seed and the row's id.
void FillRandomRow(uint64_t seed, float scale, const TableSchema& schema, const RowRef& row);

}  // namespace larder::ps

#endif  // LARDER_PS_RANDOM_ROW_H_
