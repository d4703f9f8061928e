#include "base/testing/fuzz_mutator.h"

#include <array>

namespace larder {
namespace {

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

}  // namespace

// Most inputs get one or two edits: more seldom pass a parser's first checks.
std::string FuzzMutator::Next() {
  std::string input = originals_[Below(originals_.size())];
  Edit(input);
  while (Below(2) == 0) Edit(input);
  return input;
}

// Most edits keep the length, so that the sizes recorded inside the input stay true.
void FuzzMutator::Edit(std::string& input) {
  if (input.empty()) {
    input = NewBytes();
    return;
  }
  const size_t at = Below(input.size());
  switch (Below(12)) {
    case 0:
    case 1:
      input[at] = static_cast<char>(input[at] ^ (1 << Below(8)));
      break;
    case 2:
    case 3:
      input[at] = static_cast<char>(input[at] + Below(9) - 4);
      break;
    case 4:
      input.erase(at, 1 + Below(16));
      break;
    case 5:
      input.resize(at);
      break;
    case 6:
      input.insert(at + Below(2), NewBytes());
      break;
    case 7:
      input.replace(at, 1, NewBytes());
      break;
    default: {
      const std::string bytes = NewBytes().substr(0, input.size() - at);
      input.replace(at, bytes.size(), bytes);
    }
  }
}

std::string FuzzMutator::NewBytes() {
  const uint64_t number = BoundaryNumber();
  switch (Below(5)) {
    case 0:
      return {reinterpret_cast<const char*>(&number), size_t{1} << Below(4)};
    case 1:
      return Varint(number);
    case 2:
      return std::to_string(static_cast<int64_t>(number));
    case 3: {
      const std::string& donor = originals_[Below(originals_.size())];
      const size_t start = Below(donor.size() + 1);
      return donor.substr(start, 1 + Below(size_t{2} << Below(8)));
    }
    default:
      return {static_cast<char>(Below(256))};
  }
}

// Next to a power of two at which sizes and indices overflow, of either sign.
uint64_t FuzzMutator::BoundaryNumber() {
  constexpr std::array kBits = {0, 1, 4, 7, 8, 15, 16, 24, 31, 32, 40, 62, 63};
  const uint64_t power = uint64_t{1} << kBits[Below(kBits.size())];
  const uint64_t number = power + Below(3) - 1;
  return Below(4) == 0 ? -number : number;
}

}  // namespace larder
