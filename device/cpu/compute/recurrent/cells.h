// The elementwise part of a recurrent layer's step, vectorised with Highway. It turns the results
// of the matrix products into the next states. RecurrentCell has the formulas.

#ifndef LARDER_DEVICE_CPU_COMPUTE_RECURRENT_CELLS_H_
#define LARDER_DEVICE_CPU_COMPUTE_RECURRENT_CELLS_H_

#include <cstdint>

#include "device/kernel_spec.h"

namespace larder {

// The values of one step for some rows. The matrices are contiguous.
struct CellValues {
  int64_t rows = 0;
  int64_t width = 0;
  // For each row, [gates * width]: X for each gate.
  const float* const* input_shares = nullptr;
  // [rows, gates * width]: H for each gate.
  const float* state_shares = nullptr;
  // [rows, width]: h.
  float* hidden = nullptr;
  // [rows, width]: c for kLstm, r * h for kGruResetFirst, and scratch memory for kGru.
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
