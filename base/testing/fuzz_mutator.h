#ifndef LARDER_BASE_TESTING_FUZZ_MUTATOR_H_
#define LARDER_BASE_TESTING_FUZZ_MUTATOR_H_

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace larder {

// Makes an endless series of damaged copies of some inputs. The series depends only on the
// constructor's arguments. Not thread-safe.
class FuzzMutator {
 public:
  // `originals` is not empty.
  FuzzMutator(std::vector<std::string> originals, uint64_t seed)
      : originals_(std::move(originals)), random_(seed) {}

  std::string Next();

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  void Edit(std::string& input);
  std::string NewBytes();
  uint64_t BoundaryNumber();

  std::vector<std::string> originals_;
  std::mt19937_64 random_;
};

}  // namespace larder

#endif  // LARDER_BASE_TESTING_FUZZ_MUTATOR_H_
