#include "device/sim/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/cpu/host_memory.h"

namespace larder {
namespace {

// Keeps an overrun from landing in a neighbour.
constexpr size_t kGuardSize = 4096;
constexpr size_t kQuarantineLength = 256;
// NaN both as a float32 and, twice over, as a float64.
constexpr uint32_t kPoison = 0x7FFA5A5A;

void Poison(const Buffer& bytes) {
  const size_t words = bytes.size() / sizeof(kPoison);
  std::fill_n(reinterpret_cast<uint32_t*>(bytes.data()), words, kPoison);
  std::memcpy(bytes.data() + words * sizeof(kPoison), &kPoison, bytes.size() % sizeof(kPoison));
}

}  // namespace

absl::StatusOr<SimMemory::Block> SimMemory::MakeBlock(size_t size) {
  LARDER_ASSIGN_OR_RETURN(Buffer bytes, AllocateHostMemory(size));
  Poison(bytes);
  const size_t length = size + kGuardSize;
  void* start =
      mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return absl::ResourceExhaustedError("out of device addresses");
  return Block{.address = reinterpret_cast<uintptr_t>(start),
               .reservation = {start, [length](void* mapping) { munmap(mapping, length); }},
               .bytes = std::move(bytes)};
}

absl::StatusOr<Buffer> SimMemory::Allocate(size_t size) {
  const std::scoped_lock lock(mutex_);
  if (size > capacity_ - used_) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", size,
                                                     " bytes on the device: ", capacity_ - used_,
                                                     " of ", capacity_, " are free"));
  }
  LARDER_ASSIGN_OR_RETURN(Block block, MakeBlock(size));
  auto* data = static_cast<std::byte*>(block.reservation.get());
  const uintptr_t address = block.address;
  blocks_[address] = std::make_shared<const Block>(std::move(block));
  used_ += size;
  return Buffer(data, size, [this, address](std::byte*) { Free(address); });
}

void SimMemory::Free(uintptr_t address) {
  const std::scoped_lock lock(mutex_);
  const auto entry = blocks_.extract(address);
  used_ -= entry.mapped()->bytes.size();
  quarantine_.push_back(entry.mapped()->reservation);
  if (quarantine_.size() > kQuarantineLength) quarantine_.pop_front();
}

size_t SimMemory::available() const {
  const std::scoped_lock lock(mutex_);
  return capacity_ - used_;
}

bool SimMemory::Contains(const void* address) const {
  const auto number = reinterpret_cast<uintptr_t>(address);
  const std::shared_ptr<const Block> block = BlockBefore(number);
  return block != nullptr && number - block->address < block->bytes.size();
}

std::shared_ptr<const SimMemory::Block> SimMemory::BlockBefore(uintptr_t address) const {
  const std::scoped_lock lock(mutex_);
  const auto after = blocks_.upper_bound(address);
  return after == blocks_.begin() ? nullptr : std::prev(after)->second;
}

absl::StatusOr<std::byte*> SimMemory::Access::Translate(uintptr_t address, size_t size) {
  if (size == 0) return nullptr;
  if (last_ == nullptr || address - last_->address >= last_->bytes.size()) {
    std::shared_ptr<const Block> block = memory_.BlockBefore(address);
    if (block == nullptr || address - block->address >= block->bytes.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("address 0x", absl::Hex(address), " is in no live allocation of the device:",
                       " it is a host address, or freed, or out of bounds"));
    }
    last_ = block.get();
    held_.try_emplace(last_->address, std::move(block));
  }
  const size_t offset = address - last_->address;
  if (size > last_->bytes.size() - offset) {
    return absl::InvalidArgumentError(absl::StrCat(size, " bytes at offset ", offset,
                                                   " overrun a device allocation of ",
                                                   last_->bytes.size()));
  }
  return last_->bytes.data() + offset;
}

}  // namespace larder
