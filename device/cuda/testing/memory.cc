// The test double of the CUDA driver's functions for memory and copies.

#include "device/cuda/testing/memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "base/numbers/rounding.h"
#include "device/cuda/testing/machine.h"

namespace larder::cuda_double {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kAddressRange = size_t{128} << 30;

struct Allocation : Object {
  size_t size = 0;
  std::byte* bytes = nullptr;
};

// Live allocations by address.
using Allocations = std::map<CUdeviceptr, Allocation*>;

struct AddressSpace {
  AddressSpace() {
    void* const range =
        mmap(nullptr, kAddressRange, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) Violation("cannot reserve device addresses");
    next = start = reinterpret_cast<CUdeviceptr>(range);
  }

  bool IsOnDevice(CUdeviceptr address) const { return address - start < kAddressRange; }

  CUdeviceptr start;
  CUdeviceptr next;
  Allocations device;
  Allocations pinned;
};

AddressSpace& TheAddressSpace() {
  static auto* const kMemory = new AddressSpace;
  return *kMemory;
}

Allocation* NewAllocation(const char* kind, CUcontext context, size_t size) {
  auto* const allocation = Create<Allocation>(kind, context);
  allocation->size = size;
  allocation->bytes =
      static_cast<std::byte*>(std::aligned_alloc(kAlignment, RoundUp(size, kAlignment)));
  if (allocation->bytes == nullptr) Violation("the host has no room for %zu bytes", size);
  std::memset(allocation->bytes, 0xFF, size);  // Uninitialised memory reads as NaN.
  return allocation;
}

// Returns the allocation's size.
size_t FreeAllocation(const ApiCall& call, Allocations& allocations, CUdeviceptr address) {
  const auto entry = allocations.extract(address);
  if (entry.empty()) Violation("a free of %#llx, which is no live allocation", address);
  Allocation& allocation = call.Use(entry.mapped());
  allocation.alive = false;
  std::free(std::exchange(allocation.bytes, nullptr));
  return allocation.size;
}

// The entry of the allocation that contains `address`, or null.
const Allocations::value_type* Find(const Allocations& allocations, CUdeviceptr address) {
  auto entry = allocations.upper_bound(address);
  if (entry == allocations.begin()) return nullptr;
  --entry;
  return address - entry->first < entry->second->size ? &*entry : nullptr;
}

// Checks a copy's host range now, and returns a second check to run when the copy runs.
auto CheckHostRange(const void* pointer, size_t size) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  if (TheAddressSpace().IsOnDevice(address))
    Violation("a device address was given as a host address");
  const auto* const entry = Find(TheAddressSpace().pinned, address);
  const Allocation* const pinned = entry == nullptr ? nullptr : entry->second;
  if (pinned != nullptr && address + size > entry->first + pinned->size) {
    Violation("a copy runs past the end of pinned memory");
  }
  return [pinned] {
    if (pinned != nullptr && !pinned->alive) Violation("use after free of pinned memory");
  };
}

}  // namespace

std::byte* Translate(CUcontext context, CUdeviceptr address, size_t size, size_t alignment) {
  const auto* const entry = Find(TheAddressSpace().device, address);
  if (entry == nullptr) {
    Violation(TheAddressSpace().IsOnDevice(address)
                  ? "use after free, or out of bounds: %#llx is in no live allocation"
                  : "%#llx is not a device address",
              address);
  }
  const auto& [start, allocation] = *entry;
  if (address + size > start + allocation->size) Violation("%zu bytes run out of bounds", size);
  if (address % alignment != 0) Violation("misaligned access of %zu bytes", size);
  if (allocation->context != context) Violation("an access to another GPU's memory");
  return allocation->bytes + (address - start);
}

extern "C" {

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  const ApiCall call(__func__);
  *free = kMemoryOfEachGpu - call.context()->allocated;
  *total = kMemoryOfEachGpu;
  return call.result();
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  const ApiCall call(__func__);
  CUcontext context = call.context();
  AddressSpace& memory = TheAddressSpace();
  if (call.fails()) return call.result();
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (size > kMemoryOfEachGpu - context->allocated || !memory.IsOnDevice(memory.next + size)) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  context->allocated += size;
  *address = std::exchange(memory.next, memory.next + RoundUp(size, kAlignment) + kAlignment);
  memory.device[*address] = NewAllocation("device allocation", context, size);
  return CUDA_SUCCESS;
}

// The real cuMemFree may wait for queued work first, but does not promise to, so the double does
// not.
CUresult cuMemFree(CUdeviceptr address) {
  const ApiCall call(__func__);
  call.context()->allocated -= FreeAllocation(call, TheAddressSpace().device, address);
  return call.result();
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  const ApiCall call(__func__);
  CUcontext context = call.context();
  if (call.fails()) return call.result();
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  Allocation* const allocation = NewAllocation("pinned allocation", context, size);
  *pointer = allocation->bytes;
  TheAddressSpace().pinned[reinterpret_cast<CUdeviceptr>(allocation->bytes)] = allocation;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* pointer) {
  const ApiCall call(__func__);
  FreeAllocation(call, TheAddressSpace().pinned, reinterpret_cast<CUdeviceptr>(pointer));
  return call.result();
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  call.Use(stream).Queue([=, check = CheckHostRange(from, size)] {
    check();
    std::memcpy(Translate(stream->context, to, size), from, size);
  });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  call.Use(stream).Queue([=, check = CheckHostRange(to, size)] {
    check();
    std::memcpy(to, Translate(stream->context, from, size), size);
  });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  if (to < from + size && from < to + size) Violation("the ranges of a copy overlap");
  call.Use(stream).Queue([=] {
    std::memcpy(Translate(stream->context, to, size), Translate(stream->context, from, size), size);
  });
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  call.Use(stream).Queue([=] { std::memset(Translate(stream->context, to, size), value, size); });
  return CUDA_SUCCESS;
}

}  // extern "C"

}  // namespace larder::cuda_double
