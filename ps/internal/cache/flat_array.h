// A resizable array of trivially copyable elements, for the row cache's index and other per-slot
// metadata.

#ifndef LARDER_PS_INTERNAL_CACHE_FLAT_ARRAY_H_
#define LARDER_PS_INTERNAL_CACHE_FLAT_ARRAY_H_

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "absl/log/check.h"

namespace larder::ps {

// Unlike a std::vector, it has no spare capacity and, when large, grows without holding a second
// copy, so it stays within a memory budget. It asks for huge pages, since it is read at random.
template <typename T>
class FlatArray {
 public:
  static_assert(std::is_trivially_copyable_v<T>);

  FlatArray() = default;
  FlatArray(const FlatArray&) = delete;
  FlatArray& operator=(const FlatArray&) = delete;
  ~FlatArray() { std::free(data_); }

  size_t size() const { return size_; }
  size_t byte_size() const { return size_ * sizeof(T); }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }

  // New elements are T{}.
  void Resize(size_t size) {
    void* const data = std::realloc(data_, std::max<size_t>(size, 1) * sizeof(T));
    CHECK(data != nullptr) << "out of memory for a cache's index";
    data_ = static_cast<T*>(data);
    const size_t kept = std::min(std::exchange(size_, size), size);
    Advise(MADV_HUGEPAGE);
    std::fill(data_ + kept, data_ + size, T{});
    Advise(kCollapse);  // Moving the array may have split its huge pages.
  }

  // Resizes the array and sets every element to T{}.
  void Reset(size_t size) {
    size_ = 0;
    Resize(size);
  }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;
  static constexpr int kCollapse = 25;  // MADV_COLLAPSE, which Linux refuses before 6.1.

  void Advise(int advice) {
    if (byte_size() < kHugePage) return;
    const size_t lead = reinterpret_cast<uintptr_t>(data_) % getpagesize();
    madvise(reinterpret_cast<char*>(data_) - lead, lead + byte_size(), advice);
  }

  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_FLAT_ARRAY_H_
