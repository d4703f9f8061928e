// The main function of a fuzz target's test. It runs the target on its seeds, on the files that the
// arguments name and on the stored corpus.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/testing/fuzz.h"

ABSL_FLAG(std::string, corpus, "", "A file with one input on each line, in hexadecimal.");
ABSL_FLAG(std::string, export_to, "", "Write the inputs into this folder instead of running them.");

namespace larder {

[[gnu::weak]] std::vector<std::string> FuzzSeeds() { return {}; }

namespace {

std::vector<std::string> AllInputs(const std::vector<std::string>& files) {
  std::vector<std::string> inputs = FuzzSeeds();
  for (const std::string& path : files) inputs.push_back(ReadFile(path).value());
  QCHECK(!inputs.empty()) << "define larder::FuzzSeeds, or give the rule seed files";
  const std::string corpus = ReadFile(absl::GetFlag(FLAGS_corpus)).value();
  for (const std::string_view line : absl::StrSplit(corpus, '\n', absl::SkipEmpty())) {
    QCHECK(absl::HexStringToBytes(line, &inputs.emplace_back())) << "the corpus is damaged";
  }
  return inputs;
}

bool in_target = false;

void RunTarget(const std::string& input) {
  // With no spare capacity or terminator, AddressSanitizer sees a read one byte too far.
  const std::vector<uint8_t> exact(input.begin(), input.end());
  const uint8_t nothing = 0;
  in_target = true;
  LLVMFuzzerTestOneInput(exact.empty() ? &nothing : exact.data(), exact.size());
  in_target = false;
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  std::vector<std::string> inputs = larder::AllInputs({arguments.begin() + 1, arguments.end()});
  const std::string folder = absl::GetFlag(FLAGS_export_to);
  if (folder.empty()) inputs.emplace_back();
  // A target that exits with status 0 would otherwise pass, and skip the remaining inputs.
  std::atexit([] { QCHECK(!larder::in_target) << "the target ended the process"; });
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (folder.empty()) {
      // A failure ends the process, so the log's last number tells which input caused it.
      std::fprintf(stderr, "\rInput %zu", i);
      larder::RunTarget(inputs[i]);
    } else {
      QCHECK_OK(larder::WriteFileAtomically(absl::StrCat(folder, "/", i), inputs[i]));
    }
  }
  return EXIT_SUCCESS;
}
