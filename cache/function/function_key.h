// The key by which the function cache identifies a function: a name, a device and options.

#ifndef LARDER_CACHE_FUNCTION_FUNCTION_KEY_H_
#define LARDER_CACHE_FUNCTION_FUNCTION_KEY_H_

#include <cstddef>
#include <string_view>

namespace larder {

// `options` stands for everything besides the name and the device that affects the built function,
// in any encoding. The key does not own its strings, which must outlive it unchanged; a cache makes
// its own copies. The constructor hashes the strings, so reusing a key makes lookups faster. A key
// is immutable and thread-safe, and making one cannot fail.
class FunctionKey {
 public:
  FunctionKey(std::string_view name, std::string_view device, std::string_view options = {});

  std::string_view name() const { return name_; }
  std::string_view device() const { return device_; }
  std::string_view options() const { return options_; }
  size_t hash() const { return hash_; }

  friend bool operator==(const FunctionKey&, const FunctionKey&) = default;

 private:
  size_t hash_;
  std::string_view name_;
  std::string_view device_;
  std::string_view options_;
};

}  // namespace larder

#endif  // LARDER_CACHE_FUNCTION_FUNCTION_KEY_H_
