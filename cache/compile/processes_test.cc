// The compile cache under several processes, and under processes that die.

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <new>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/file_faults.h"
#include "base/testing/child_process.h"
#include "base/testing/status_matchers.h"
#include "cache/compile/cache_fixture.h"
#include "cache/compile/compile_cache.h"
#include "cache/compile/maintenance.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

using CompileCacheProcessesTest = CacheFixture;

// A counter that child processes share with their parent.
class SharedCounter {
 public:
  SharedCounter()
      : value_(new (mmap(nullptr, sizeof(*value_), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0)) std::atomic<int>(0)) {}
  ~SharedCounter() { munmap(value_, sizeof(*value_)); }

  int value() const { return *value_; }
  void Increment() { ++*value_; }
  void AwaitAtLeast(int target) const {
    while (value() < target) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

 private:
  std::atomic<int>* value_;
};

void Kill(pid_t child) {
  kill(child, SIGKILL);
  EXPECT_EQ(Wait(child), -SIGKILL);
}

// Announces the first time that this process tries for a key's lock, which follows a miss.
ScopedFileFaults CountArrivalAtLock(SharedCounter& arrivals) {
  return ScopedFileFaults([&arrivals, seen = false](FileOperation, std::string_view path) mutable {
    if (path.ends_with(".lock") && !std::exchange(seen, true)) arrivals.Increment();
    return 0;
  });
}

TEST_F(CompileCacheProcessesTest, SixteenThatMissTogetherCompileOnce) {
  constexpr int kRacers = 16;
  SharedCounter missed;
  SharedCounter compiles;
  const auto compile = [&] {
    compiles.Increment();
    missed.AwaitAtLeast(kRacers);
    return SectionsOf("a");
  };
  std::array<pid_t, kRacers> racers{};
  for (pid_t& racer : racers) {
    racer = Spawn([&] {
      const ScopedFileFaults watch = CountArrivalAtLock(missed);
      EXPECT_EQ(CompileCache(options_).GetOrCompile(KeyOf("a"), compile).value().sections,
                SectionsOf("a"));
    });
  }
  for (const pid_t racer : racers) EXPECT_EQ(Wait(racer), 0);
  EXPECT_EQ(compiles.value(), 1);
  EXPECT_THAT(folder_.List(), ElementsAre(EntryName("a")));
}

TEST_F(CompileCacheProcessesTest, AHolderThatDiesBlocksNobody) {
  SharedCounter arrivals;
  const auto compile_forever = [&] {
    arrivals.Increment();
    pause();
    return Sections();
  };
  const pid_t holder = Spawn(
      [&] { LARDER_EXPECT_OK(CompileCache(options_).GetOrCompile(KeyOf("a"), compile_forever)); });
  arrivals.AwaitAtLeast(1);
  const pid_t waiter = Spawn([&] {
    const ScopedFileFaults watch = CountArrivalAtLock(arrivals);
    EXPECT_FALSE(Get("a").hit);
    EXPECT_THAT(warnings_, IsEmpty());
  });
  arrivals.AwaitAtLeast(2);
  Kill(holder);
  EXPECT_EQ(Wait(waiter), 0);
  EXPECT_TRUE(Get("a").hit);
}

// Each writer replaces one entry for ever. Half are killed at rest just before a step of the write,
// and half at a random moment after it.
TEST_F(CompileCacheProcessesTest, TwoHundredKillsDuringWritesDamageNothing) {
  constexpr std::array kSteps = {FileOperation::kWrite, FileOperation::kSync,
                                 FileOperation::kRename};
  const std::string source(1 << 18, 'x');
  const CompileRequest replace{.accept = [](const Sections&) { return absl::AbortedError("old"); }};
  Get(source);
  SharedCounter arrivals;
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const pid_t writer = Spawn([&] {
      bool arrived = false;
      const ScopedFileFaults watch([&](FileOperation operation, std::string_view) {
        if (operation != kSteps[round % kSteps.size()] || std::exchange(arrived, true)) return 0;
        arrivals.Increment();
        if (round % 2 == 0) pause();
        return 0;
      });
      while (true) Get(source, replace);
    });
    arrivals.AwaitAtLeast(round + 1);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 2000));
    Kill(writer);
    ASSERT_TRUE(Get(source).hit) << "round " << round;
  }
  EXPECT_GT(folder_.List().size(), 1);
  Get("a write, which clears the debris");
  EXPECT_EQ(folder_.List().size(), 2);
  EXPECT_EQ(VerifyCompileCache(folder_.path()).value().sound_entries, 2);
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(CompileCacheProcessesTest, AReadOnlyCacheStillHits) {
  Get("a");
  chmod(EntryPath("a").c_str(), 0400);
  chmod(folder_.path().c_str(), 0500);
  const pid_t reader = Spawn([&] {
    // Root ignores permissions until it gives up its capabilities.
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
    EXPECT_TRUE(Get("a").hit);
    EXPECT_THAT(warnings_, IsEmpty());
    EXPECT_FALSE(Get("b").hit);
    EXPECT_THAT(warnings_, ElementsAre(::testing::HasSubstr("Permission denied")));
  });
  EXPECT_EQ(Wait(reader), 0);
  chmod(folder_.path().c_str(), 0700);
}

}  // namespace
}  // namespace larder
