// Fast 64-bit hashes of ids. Unlike Abseil's hashes, they are the same in every process and
// release.

#ifndef LARDER_BASE_NUMBERS_HASH_H_
#define LARDER_BASE_NUMBERS_HASH_H_

#include <cstddef>
#include <cstdint>

namespace larder {

// SplitMix64's finaliser. It determines the initial values of table rows and where stored rows are
// placed, so it must never change.
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr uint64_t HashOf(uint64_t salt, int64_t id) {
  return Mix(static_cast<uint64_t>(id) + (salt + 1) * 0x9e3779b97f4a7c15);
}

// Maps the upper 32 bits of `hash` evenly to [0, size). `size` is at most 2^32.
constexpr size_t BucketOf(uint64_t hash, size_t size) { return (hash >> 32) * size >> 32; }

}  // namespace larder

#endif  // LARDER_BASE_NUMBERS_HASH_H_
