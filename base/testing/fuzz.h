// The functions that a fuzz target defines. Declare the target with cc_fuzz_test from fuzz.bzl.

#ifndef LARDER_BASE_TESTING_FUZZ_H_
#define LARDER_BASE_TESTING_FUZZ_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// Tries one input and returns 0. It fails by ending the process, as CHECK and the sanitizers do.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace larder {

// Valid inputs for the fuzzer to start from, the same in every run. Optional if the rule names seed
// files.
std::vector<std::string> FuzzSeeds();

}  // namespace larder

#endif  // LARDER_BASE_TESTING_FUZZ_H_
