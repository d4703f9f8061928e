// Times a hit against a mutex around a std::unordered_map keyed by two strings. Both return a
// shared_ptr, and are timed in alternating blocks.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "cache/function/function_cache.h"

namespace larder {
namespace {

constexpr int kFunctions = 64;
constexpr int kLookupsPerBlock = 100'000;
constexpr int kBlocks = 51;

using Cache = FunctionCache<int>;
using NameAndDevice = std::pair<std::string, std::string>;

class LockedMap {
 public:
  void Insert(const NameAndDevice& key, int value) { map_[key] = std::make_shared<int>(value); }

  std::shared_ptr<const int> Find(const NameAndDevice& key) {
    const std::scoped_lock lock(mutex_);
    return map_.at(key);
  }

 private:
  struct Hash {
    size_t operator()(const NameAndDevice& key) const {
      return std::hash<std::string>()(key.first) ^ std::hash<std::string>()(key.second);
    }
  };

  std::mutex mutex_;
  std::unordered_map<NameAndDevice, std::shared_ptr<const int>, Hash> map_;
};

// Always on new threads: the C library makes a mutex cheaper in a process that has never had two.
template <typename Lookup>
double NanosecondsPerLookup(int threads, const Lookup& lookup) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> workers(threads);
  for (int t = 0; t < threads; ++t) {
    workers[t] = std::jthread([&, t] {
      for (int i = 0; i < kLookupsPerBlock; ++i) {
        const int index = (i * (2 * t + 1)) % kFunctions;
        CHECK(lookup(index) == index);
      }
    });
  }
  workers.clear();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return time.count() / kLookupsPerBlock;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <typename Ours, typename Theirs>
void Compare(const char* keys, int threads, const Ours& ours, const Theirs& theirs) {
  std::vector<double> our_times(kBlocks);
  std::vector<double> their_times(kBlocks);
  for (int block = 0; block < kBlocks; ++block) {
    our_times[block] = NanosecondsPerLookup(threads, ours);
    their_times[block] = NanosecondsPerLookup(threads, theirs);
  }
  std::printf("%-14s %7d %9.1f %14.1f %6.2fx\n", keys, threads, Median(our_times),
              Median(their_times), Median(their_times) / Median(our_times));
}

void Run() {
  Cache cache;
  LockedMap map;
  std::vector<NameAndDevice> names(kFunctions);
  std::vector<FunctionKey> keys;
  for (int i = 0; i < kFunctions; ++i) {
    names[i] = {absl::StrCat("models/ranker_", i, "/model.onnx"), "cuda:0"};
    keys.emplace_back(names[i].first, names[i].second);
    map.Insert(names[i], i);
    CHECK_OK(cache.GetOrBuild(keys[i], [i] { return Cache::Built{std::make_shared<int>(i)}; }));
  }
  const auto get = [&](const FunctionKey& key) {
    return *cache.GetOrBuild(key, [] { return Cache::Built(); })->function;
  };
  std::puts("keys           threads  cache ns  locked map ns   ratio");
  for (const int threads : {1, 2}) {
    Compare(
        "made per call", threads, [&](int i) { return get({names[i].first, names[i].second}); },
        [&](int i) { return *map.Find({names[i].first, names[i].second}); });
    Compare(
        "kept", threads, [&](int i) { return get(keys[i]); },
        [&](int i) { return *map.Find(names[i]); });
  }
}

}  // namespace
}  // namespace larder

int main() { larder::Run(); }
