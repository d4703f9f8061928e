// The elementwise part of a recurrent layer's step, vectorised with Highway. It turns the sums that
// the matrix products leave in the gates into the next states. RecurrentCell has the formulas.

#ifndef LARDER_DEVICE_CPU_COMPUTE_RECURRENT_CELLS_H_
#define LARDER_DEVICE_CPU_COMPUTE_RECURRENT_CELLS_H_

#include <cstdint>

#include "device/kernel_spec.h"

namespace larder {

// The values of one step for some rows. Each pointer is to a contiguous matrix with `rows` rows.
struct CellValues {
  int64_t rows = 0;
  int64_t width = 0;
  // [rows, gates * width]: X + H for each gate, but only X for the last gate of kGru.
  const float* gates = nullptr;
  // [rows, width]: h.
  float* hidden = nullptr;
  // [rows, width]: c for kLstm, the last gate's H for kGru, and r * h for kGruResetFirst.
  // AdvanceStates overwrites the H.
  float* second = nullptr;
  // What the gates of a GRU or an LSTM take in place of a NaN.
  float for_nan = 0;
};

// Sets `second` to r * h, for kGruResetFirst.
void ResetStates(const CellValues& values);

// Replaces the states by those of the next step.
void AdvanceStates(RecurrentCell cell, const CellValues& values);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_RECURRENT_CELLS_H_
