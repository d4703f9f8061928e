#include "cache/function/function_cache.h"

struct Scale {
  float factor;
};

int main() {
  using Cache = larder::FunctionCache<Scale>;
  Cache cache(/*max_cost=*/1 << 20);

  const larder::FunctionKey key("double", "cpu", /*options=*/"fast");
  const auto build = [] { return Cache::Built{std::make_shared<Scale>(2), sizeof(Scale)}; };
  const absl::StatusOr<Cache::Result> first = cache.GetOrBuild(key, build);
  const absl::StatusOr<Cache::Result> second = cache.GetOrBuild(key, build);
  if (!first.ok() || !second.ok()) return 1;

  cache.Remove("double");  // Those who hold the function can go on using it.
  return second->hit && second->function->factor == 2 ? 0 : 1;
}
