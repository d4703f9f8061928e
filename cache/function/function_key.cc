#include "cache/function/function_key.h"

#include "absl/hash/hash.h"

namespace larder {

FunctionKey::FunctionKey(std::string_view name, std::string_view device, std::string_view options)
    : hash_(absl::HashOf(name, device, options)), name_(name), device_(device), options_(options) {}

}  // namespace larder
