// Builds a function once, and finds it the second time.

#include "cache/function/function_cache.h"

#include <memory>

#include "absl/log/check.h"

int main() {
  using Cache = larder::FunctionCache<int>;
  Cache cache(/*max_cost=*/10);
  const larder::FunctionKey key("answer", "cpu", /*options=*/"");
  const auto build = [] { return Cache::Built{std::make_shared<int>(42), 1}; };

  CHECK(!cache.GetOrBuild(key, build).value().hit);
  const Cache::Result again = cache.GetOrBuild(key, build).value();
  CHECK(again.hit);
  CHECK_EQ(*again.function, 42);
}
