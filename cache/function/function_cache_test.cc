#include "cache/function/function_cache.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <latch>
#include <map>
#include <memory>
#include <new>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {
constinit thread_local int64_t allocations = 0;
}  // namespace

#ifndef ABSL_HAVE_THREAD_SANITIZER
void* operator new(size_t size) {
  ++allocations;
  void* const memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace larder {
namespace {

using Cache = FunctionCache<int>;
using absl::StatusCode;
using ::testing::HasSubstr;

Cache::Built Make(int value, int64_t cost = 1) { return {std::make_shared<int>(value), cost}; }

Cache::Result Get(Cache& cache, const FunctionKey& key, int value = 0, int64_t cost = 1) {
  return cache.GetOrBuild(key, [&] { return Make(value, cost); }).value();
}

void AwaitWaiters(const Cache& cache, int count) {
  while (cache.stats().waits < count) std::this_thread::yield();
}

// A build on a thread of its own, which has begun by the time the constructor returns.
class HeldBuild {
 public:
  HeldBuild(Cache& cache, const FunctionKey& key, const absl::StatusOr<Cache::Built>& built)
      : thread_([this, &cache, key, built] {
          result_ = cache.GetOrBuild(key, [&] {
            begun_.count_down();
            released_.wait();
            return built;
          });
        }) {
    begun_.wait();
  }

  absl::StatusOr<Cache::Result> Finish() {
    released_.count_down();
    thread_.join();
    return result_;
  }

 private:
  std::latch begun_{1};
  std::latch released_{1};
  absl::StatusOr<Cache::Result> result_;
  std::thread thread_;
};

TEST(FunctionCacheTest, KeepsAFunctionForEachNameDeviceAndOptions) {
  Cache cache;
  const std::array<FunctionKey, 6> keys = {
      {{"f", "cpu"}, {"g", "cpu"}, {"f", "sim"}, {"f", "cpu", "fast"}, {"cpu", "f"}, {"fc", "pu"}}};
  for (const bool hit : {false, true}) {
    for (int i = 0; i < std::ssize(keys); ++i) {
      const Cache::Result result = Get(cache, keys[i], hit ? -1 : i);
      EXPECT_EQ(result.hit, hit);
      EXPECT_EQ(*result.function, i);
    }
  }
  EXPECT_EQ(cache.stats().hits, 6);
  EXPECT_EQ(cache.stats().builds, 6);
  EXPECT_EQ(cache.stats().functions, 6);
}

// With many keys, some share a slot of the index and are compared byte by byte.
TEST(FunctionCacheTest, TellsKeysApartByAnyOneByte) {
  for (size_t size = 1; size <= 18; ++size) {
    for (size_t at = 0; at < size; ++at) {
      Cache cache;
      std::string name(size, 'x');
      for (int i = 0; i < 2 * 64; ++i) {
        name[at] = static_cast<char>(i % 64);
        ASSERT_EQ(*Get(cache, {name, "cpu"}, i).function, i % 64) << size << " " << at;
      }
    }
  }
}

TEST(FunctionCacheTest, AHitAllocatesNothingEvenOnANewThread) {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  GTEST_SKIP() << "ThreadSanitizer has its own operator new, so nothing is counted";
#endif
  Cache cache;
  const std::string name(100, 'f');
  const int64_t at_start = allocations;
  Get(cache, {name, "cpu", name});
  EXPECT_GT(allocations, at_start);
  std::jthread([&] {
    const int64_t before = allocations;
    const bool hit = Get(cache, {name, "cpu", name}).hit && Get(cache, {name, "cpu", name}).hit;
    EXPECT_EQ(allocations, before);
    EXPECT_TRUE(hit);
  });
}

TEST(FunctionCacheTest, ConcurrentMissesShareOneBuildThatDelaysNoOtherKey) {
  Cache cache;
  HeldBuild build(cache, {"f", "cpu"}, Make(7));
  std::array<Cache::Result, 4> results;
  std::vector<std::jthread> waiters;
  for (Cache::Result& result : results) {
    waiters.emplace_back([&] { result = Get(cache, {"f", "cpu"}); });
  }
  AwaitWaiters(cache, 4);
  EXPECT_FALSE(Get(cache, {"g", "cpu"}).hit);
  EXPECT_TRUE(Get(cache, {"g", "cpu"}).hit);
  const Cache::Result built = build.Finish().value();
  waiters.clear();
  for (const Cache::Result& result : results) {
    EXPECT_EQ(result.function, built.function);
    EXPECT_FALSE(result.hit);
  }
  EXPECT_EQ(cache.stats().builds, 2);
}

TEST(FunctionCacheTest, AFailureReachesEveryWaiterAndLeavesNoEntry) {
  Cache cache;
  HeldBuild build(cache, {"f", "cpu"}, absl::NotFoundError("no f"));
  const auto wait = [&] {
    EXPECT_THAT(cache.GetOrBuild({"f", "cpu"}, [] { return Make(0); }),
                StatusIs(StatusCode::kNotFound, "no f"));
  };
  const std::array waiters = {std::jthread(wait), std::jthread(wait)};
  AwaitWaiters(cache, 2);
  EXPECT_THAT(build.Finish(), StatusIs(StatusCode::kNotFound, "no f"));
  EXPECT_EQ(cache.stats().failures, 1);
  EXPECT_EQ(cache.stats().functions, 0);
  EXPECT_EQ(*Get(cache, {"f", "cpu"}, 3).function, 3);
}

TEST(FunctionCacheTest, SurvivesBuildersThatMisbehave) {
  Cache cache;
  const FunctionKey key("f", "cpu");
  const auto throws = []() -> Cache::Built { throw std::runtime_error("thrown"); };
  EXPECT_THROW(cache.GetOrBuild(key, throws).IgnoreError(), std::runtime_error);
  EXPECT_THAT(cache.GetOrBuild(key, [] { return Cache::Built(); }),
              StatusIs(StatusCode::kInternal));
  EXPECT_THAT(cache.GetOrBuild(key, [] { return Make(0, -1); }), StatusIs(StatusCode::kInternal));
  EXPECT_EQ(*Get(cache, key, 3).function, 3);
}

TEST(FunctionCacheTest, AWaiterLeavesAtItsDeadlineAndTheBuildGoesOn) {
  Cache cache;
  HeldBuild build(cache, {"f", "cpu"}, Make(7));
  const Cache::Deadline soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  const auto unused = [] { return Make(0); };
  EXPECT_THAT(cache.GetOrBuild({"f", "cpu"}, unused, soon),
              StatusIs(StatusCode::kDeadlineExceeded, HasSubstr("'f' on cpu")));
  EXPECT_EQ(cache.stats().timeouts, 1);
  LARDER_EXPECT_OK(build.Finish());
  EXPECT_EQ(*Get(cache, {"f", "cpu"}).function, 7);
}

// Function n asks for function next(n), unless that is negative, and counts the chain's length.
absl::StatusOr<Cache::Result> GetChain(Cache& cache, int n, const std::function<int(int)>& next) {
  return cache.GetOrBuild({std::to_string(n), "cpu"}, [&]() -> absl::StatusOr<Cache::Built> {
    const int callee = next(n);
    if (callee < 0) return Make(1);
    LARDER_ASSIGN_OR_RETURN(const Cache::Result result, GetChain(cache, callee, next));
    return Make(*result.function + 1);
  });
}

TEST(FunctionCacheTest, BuildersMayAskForOthersButNotForEver) {
  Cache cache;
  EXPECT_THAT(GetChain(cache, 0, [](int n) { return (n + 1) % 3; }),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("depends on itself")));
  EXPECT_THAT(GetChain(cache, 0, [](int n) { return n + 1; }),
              StatusIs(StatusCode::kResourceExhausted));
  EXPECT_EQ(cache.stats().functions, 0);
  EXPECT_EQ(*GetChain(cache, 63, [](int n) { return n - 1; }).value().function, 64);
}

TEST(FunctionCacheTest, ACycleOverSeveralThreadsIsAnError) {
  constexpr int kThreads = 3;
  Cache cache;
  std::latch all_building(kThreads);
  const auto next = [&](int n) {
    all_building.arrive_and_wait();
    return (n + 1) % kThreads;
  };
  std::array<std::jthread, kThreads> threads;
  for (int n = 0; n < kThreads; ++n) {
    threads[n] = std::jthread([&, n] {
      EXPECT_THAT(GetChain(cache, n, next), StatusIs(StatusCode::kFailedPrecondition));
    });
  }
}

TEST(FunctionCacheTest, RemovesANameOnEveryDevice) {
  Cache cache;
  const Cache::Result held = Get(cache, {"f", "cpu"}, 7);
  const std::weak_ptr<const int> released = Get(cache, {"f", "sim", "fast"}).function;
  Get(cache, {"g", "cpu"});
  EXPECT_EQ(cache.Remove("f"), 2);
  EXPECT_EQ(cache.Remove("f"), 0);
  EXPECT_EQ(cache.stats().removals, 2);
  EXPECT_EQ(*held.function, 7);
  EXPECT_TRUE(released.expired());
  EXPECT_TRUE(Get(cache, {"g", "cpu"}).hit);
  EXPECT_FALSE(Get(cache, {"f", "cpu"}).hit);
}

TEST(FunctionCacheTest, ABuildInFlightCannotBringARemovedFunctionBack) {
  Cache cache;
  HeldBuild old_on_cpu(cache, {"f", "cpu"}, Make(1));
  HeldBuild old_on_sim(cache, {"f", "sim"}, Make(1));
  cache.Remove("f");
  EXPECT_EQ(*Get(cache, {"f", "cpu"}, 2).function, 2);
  EXPECT_EQ(*old_on_cpu.Finish().value().function, 1);
  EXPECT_EQ(*old_on_sim.Finish().value().function, 1);
  EXPECT_EQ(*Get(cache, {"f", "cpu"}, 3).function, 2);
  EXPECT_EQ(*Get(cache, {"f", "sim"}, 3).function, 3);
}

TEST(FunctionCacheTest, EvictsByCostAndSparesWhatIsUsed) {
  Cache cache(10);
  for (const char* name : {"used", "idle", "also idle"}) Get(cache, {name, "cpu"}, 0, 3);
  Get(cache, {"used", "cpu"});
  Get(cache, {"large", "cpu"}, 0, 7);
  EXPECT_EQ(*Get(cache, {"too large", "cpu"}, 5, 11).function, 5);
  EXPECT_EQ(cache.stats().evictions, 2);
  EXPECT_EQ(cache.stats().cost, 10);
  EXPECT_TRUE(Get(cache, {"used", "cpu"}).hit);
  EXPECT_TRUE(Get(cache, {"large", "cpu"}).hit);
}

TEST(FunctionCacheTest, AFunctionsDestructorMayUseTheCache) {
  Cache cache(1);
  const int value = 0;
  int destroyed = 0;
  const auto build = [&] {
    return Cache::Built{{&value, [&](const int*) {
                           cache.Remove("other");
                           ++destroyed;
                         }}};
  };
  LARDER_ASSERT_OK(cache.GetOrBuild({"evicted", "cpu"}, build));
  LARDER_ASSERT_OK(cache.GetOrBuild({"removed", "cpu"}, build));
  cache.Remove("removed");
  EXPECT_EQ(destroyed, 2);
}

TEST(FunctionCacheTest, AgreesWithAMapOverRandomSteps) {
  Cache cache;
  std::map<std::string, std::map<std::string, int>> model;
  std::mt19937 random(1);
  for (int step = 0; step < 5000; ++step) {
    const std::string name = std::to_string(random() % 50);
    const std::string device = std::to_string(random() % 3);
    if (random() % 8 == 0) {
      ASSERT_EQ(cache.Remove(name), std::ssize(model[name]));
      model.erase(name);
      continue;
    }
    const auto [expected, is_new] = model[name].emplace(device, step);
    const Cache::Result result = Get(cache, {name, device}, step);
    ASSERT_EQ(result.hit, !is_new);
    ASSERT_EQ(*result.function, expected->second);
  }
}

TEST(FunctionCacheTest, ServesAndCountsMoreThreadsThanItHasReaders) {
  constexpr int kThreads = 270;
  Cache cache;
  Get(cache, {"f", "cpu"}, 7);
  std::latch all_alive(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_EQ(*Get(cache, {"f", "cpu"}).function, 7);
      all_alive.arrive_and_wait();
      EXPECT_EQ(*Get(cache, {"f", "cpu"}).function, 7);
    });
  }
  threads.clear();
  EXPECT_EQ(cache.stats().hits, 2 * kThreads);
}

// A function's value is the version of its definition. A redefinition counts as announced once
// the old builds are removed, and nobody who asks afterwards may get an older version.
TEST(FunctionCacheTest, ThirtyTwoThreadsRacingWithRemovalSeeNothingStale) {
  constexpr int kThreads = 32;
  constexpr int kSteps = 300;
  constexpr int64_t kMaxCost = 12;
  struct Definition {
    std::atomic<int> version = 0;
    std::atomic<int> announced = 0;
  };
  std::array<Definition, 4> definitions;
  Cache cache(kMaxCost);
  std::atomic<int64_t> gets = 0;
  const auto step = [&](std::mt19937& random) {
    const size_t index = random() % definitions.size();
    Definition& definition = definitions[index];
    const std::string name = std::to_string(index);
    if (random() % 16 == 0) {
      const int version = ++definition.version;
      cache.Remove(name);
      definition.announced = version;
      return;
    }
    const auto build = [&] {
      Cache::Built built = Make(definition.version, 2);
      std::this_thread::yield();
      return built;
    };
    const int announced = definition.announced;
    const std::string device = std::to_string(random() % 3);
    EXPECT_GE(*cache.GetOrBuild({name, device}, build).value().function, announced);
    EXPECT_LE(cache.stats().cost, kMaxCost);
    ++gets;
  };
  std::latch start(kThreads);
  std::array<std::jthread, kThreads> threads;
  for (int seed = 0; seed < kThreads; ++seed) {
    threads[seed] = std::jthread([&, seed] {
      std::mt19937 random(seed);
      start.arrive_and_wait();
      for (int i = 0; i < kSteps; ++i) step(random);
    });
  }
  for (std::jthread& thread : threads) thread.join();
  const FunctionCacheStats stats = cache.stats();
  EXPECT_EQ(stats.hits + stats.builds + stats.waits, gets);
  EXPECT_EQ(stats.cost, 2 * stats.functions);
}

}  // namespace
}  // namespace larder
