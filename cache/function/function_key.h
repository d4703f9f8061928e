#ifndef LARDER_CACHE_FUNCTION_FUNCTION_KEY_H_
#define LARDER_CACHE_FUNCTION_FUNCTION_KEY_H_

#include <cstddef>
#include <string_view>

namespace larder {

// Names one build of a function. `options` stands for everything else that shapes the result, in
// any encoding. The key views its strings, which must outlive it unchanged; a cache makes its own
// copies. It hashes them once, so a caller that keeps a key looks up faster.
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
