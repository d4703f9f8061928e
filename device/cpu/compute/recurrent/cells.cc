#include "device/cpu/compute/recurrent/cells.h"

#include <cstdint>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/recurrent/cells.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"
#include "device/cpu/simd_math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// One vector of a row's CellValues.
struct CellLanes {
  HWY_INLINE Floats input_share(int gate) const {
    return LoadUpTo(input_shares + gate * width, count);
  }
  HWY_INLINE Floats state_share(int gate) const {
    return LoadUpTo(state_shares + gate * width, count);
  }
  HWY_INLINE Floats gate(int index) const {
    return hn::Add(input_share(index), state_share(index));
  }
  HWY_INLINE Floats hidden() const { return LoadUpTo(hidden_at, count); }
  HWY_INLINE Floats second() const { return LoadUpTo(second_at, count); }
  HWY_INLINE void set_hidden(Floats x) const { StoreUpTo(x, hidden_at, count); }
  HWY_INLINE void set_second(Floats x) const { StoreUpTo(x, second_at, count); }

  HWY_INLINE Floats GateTanh(Floats x) const {
    return Tanh(hn::IfThenElse(hn::IsNaN(x), Splat(for_nan), x));
  }

  // A gate only scales a state, so it needs no more than absolute accuracy near zero.
  HWY_INLINE Floats SigmoidOfGate(int index) const {
    return hn::MulAdd(GateTanh(hn::Mul(gate(index), Splat(0.5F))), Splat(0.5F), Splat(0.5F));
  }

  const float* input_shares;
  const float* state_shares;
  float* hidden_at;
  float* second_at;
  int64_t width;
  int64_t count;
  float for_nan;
};

HWY_INLINE void Reset(const CellLanes& lanes) {
  lanes.set_second(hn::Mul(lanes.SigmoidOfGate(1), lanes.hidden()));
}

// A cell with gates is updated in two passes over a row. Each pass then has a short chain of
// dependent instructions, and the processor overlaps more vectors.
template <RecurrentCell kCell>
HWY_INLINE void UpdateSecond(const CellLanes& lanes) {
  if constexpr (kCell == RecurrentCell::kGru) {
    lanes.set_second(
        hn::MulAdd(lanes.SigmoidOfGate(1), lanes.state_share(2), lanes.input_share(2)));
  } else if constexpr (kCell == RecurrentCell::kLstm) {
    const Floats added = hn::Mul(lanes.SigmoidOfGate(0), lanes.GateTanh(lanes.gate(3)));
    lanes.set_second(hn::MulAdd(lanes.SigmoidOfGate(2), lanes.second(), added));
  }
}

template <RecurrentCell kCell>
HWY_INLINE void UpdateHidden(const CellLanes& lanes) {
  if constexpr (kCell == RecurrentCell::kTanh) {
    lanes.set_hidden(Tanh(lanes.gate(0)));
  } else if constexpr (kCell == RecurrentCell::kRelu) {
    lanes.set_hidden(ReluOrNan(lanes.gate(0)));
  } else if constexpr (kCell == RecurrentCell::kLstm) {
    lanes.set_hidden(hn::Mul(lanes.SigmoidOfGate(1), Tanh(lanes.second())));
  } else {
    const Floats z = lanes.SigmoidOfGate(0);
    const Floats n = lanes.GateTanh(kCell == RecurrentCell::kGru ? lanes.second() : lanes.gate(2));
    lanes.set_hidden(hn::MulAdd(z, lanes.hidden(), hn::NegMulAdd(z, n, n)));
  }
}

template <RecurrentCell kCell, void (*... Passes)(const CellLanes&)>
void UpdateRows(const CellValues& values) {
  const int64_t width = values.width;
  const float for_nan = values.for_nan;
  for (int64_t row = 0; row < values.rows; ++row) {
    const float* input_shares = values.input_shares[row];
    const float* state_shares = values.state_shares + row * GateCountOf(kCell) * width;
    float* hidden = values.hidden + row * width;
    float* second = values.second + row * width;
    (ForEachVector(width,
                   [=](int64_t i, int64_t count) HWY_ATTR {
                     Passes({input_shares + i, state_shares + i, hidden + i, second + i, width,
                             count, for_nan});
                   }),
     ...);
  }
}

template <RecurrentCell kCell>
void AdvanceRows(const CellValues& values) {
  UpdateRows<kCell, UpdateSecond<kCell>, UpdateHidden<kCell>>(values);
}

void ResetStates(const CellValues& values) {
  UpdateRows<RecurrentCell::kGruResetFirst, Reset>(values);
}

void AdvanceStates(RecurrentCell cell, const CellValues& values) {
  switch (cell) {
    case RecurrentCell::kTanh:
      return AdvanceRows<RecurrentCell::kTanh>(values);
    case RecurrentCell::kRelu:
      return AdvanceRows<RecurrentCell::kRelu>(values);
    case RecurrentCell::kGru:
      return AdvanceRows<RecurrentCell::kGru>(values);
    case RecurrentCell::kGruResetFirst:
      return AdvanceRows<RecurrentCell::kGruResetFirst>(values);
    case RecurrentCell::kLstm:
      return AdvanceRows<RecurrentCell::kLstm>(values);
  }
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(ResetStates);
HWY_EXPORT(AdvanceStates);

void ResetStates(const CellValues& values) { HWY_DYNAMIC_DISPATCH(ResetStates)(values); }

void AdvanceStates(RecurrentCell cell, const CellValues& values) {
  HWY_DYNAMIC_DISPATCH(AdvanceStates)(cell, values);
}

}  // namespace larder
#endif
