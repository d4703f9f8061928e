// What a fuzz target defines. Build one with cc_fuzz_test from fuzz.bzl.

#ifndef LARDER_BASE_TESTING_FUZZ_H_
#define LARDER_BASE_TESTING_FUZZ_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// Tries one input and returns 0. It fails by ending the process, as CHECK and the sanitizers do.
// libFuzzer and AFL++ call the same function.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace larder {

// Valid inputs to mutate, the same in every run. Optional if the rule names seed files.
std::vector<std::string> FuzzSeeds();

}  // namespace larder

#endif  // LARDER_BASE_TESTING_FUZZ_H_
