#include "device/cpu/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/numbers/rounding.h"

namespace larder {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

absl::Status OutOfMemory(size_t size) {
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", size, " bytes on the host"));
}

// Maps one huge page more than needed, and trims both ends so that the rest is aligned. The tail
// stays in small pages, so that no more than `size` becomes resident.
absl::StatusOr<Buffer> MapHugePages(size_t size) {
  if (size > std::numeric_limits<size_t>::max() / 2) return OutOfMemory(size);
  const size_t length = RoundUp(size, static_cast<size_t>(getpagesize()));
  void* mapping =
      mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return OutOfMemory(size);
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t head = RoundUp(address, kHugePage) - address;
  std::byte* data = static_cast<std::byte*>(mapping) + head;
  if (head > 0) munmap(mapping, head);
  munmap(data + length, kHugePage - head);
  // Fails on a system without huge pages, which only costs speed.
  madvise(data, length, MADV_HUGEPAGE);
  return Buffer(data, size, [length](std::byte* start) { munmap(start, length); });
}

}  // namespace

absl::StatusOr<Buffer> AllocateHostMemory(size_t size) {
  if (size >= kHugePage) return MapHugePages(size);
  void* data = nullptr;
  if (posix_memalign(&data, kCacheLine, std::max<size_t>(size, 1)) != 0) return OutOfMemory(size);
  return Buffer(static_cast<std::byte*>(data), size, [](std::byte* start) { std::free(start); });
}

}  // namespace larder
