// Seeded choices for the tests that draw a model's spelling and sizes at random.

#ifndef LARDER_FLOW_CONFORMANCE_COMPILER_DICE_H_
#define LARDER_FLOW_CONFORMANCE_COMPILER_DICE_H_

#include <cstdint>
#include <initializer_list>
#include <random>

namespace larder {

// The same seed gives the same choices with every standard library.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  // Both ends are included.
  int Between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool OneIn(int count) { return Between(1, count) == 1; }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, static_cast<int>(choices.size()) - 1)];
  }

 private:
  std::mt19937 engine_;
};

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_COMPILER_DICE_H_
