#include "base/system.h"

#include "base/testing/temp_folder.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

TEST(System, ReadsThisMachine) {
  EXPECT_GE(UsableCores(), 1);
  EXPECT_GT(AvailableMemory(), 0);
  EXPECT_GT(PeakResidentBytes(), 100'000);
}

TEST(System, ObeysTheTightestAncestorOfAVersion2Cgroup) {
  const TempFolder root;
  root.Write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n");
  root.Write("proc/self/cgroup", "0::/pod/job\n");
  root.Write("sys/fs/cgroup/pod/job/memory.max", "max\n");
  root.Write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 8000 * 1024);
  EXPECT_EQ(MemoryLimit(root.path()), 9000 * 1024);

  root.Write("sys/fs/cgroup/pod/memory.max", "5000\n");
  root.Write("sys/fs/cgroup/pod/memory.current", "3000\n");
  root.Write("sys/fs/cgroup/pod/memory.stat", "anon 2500\ninactive_file 400\nactive_file 100\n");
  root.Write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 2500);
  EXPECT_EQ(MemoryLimit(root.path()), 5000);
  EXPECT_EQ(UsableCores(root.path()), 1);
}

TEST(System, StaysBelowTheThrottleLimitOfEveryAncestor) {
  const TempFolder root;
  root.Write("proc/meminfo", "MemAvailable: 8000 kB\n");
  root.Write("proc/self/cgroup", "0::/slice/pod/job\n");
  root.Write("sys/fs/cgroup/slice/pod/job/memory.max", "9000\n");
  root.Write("sys/fs/cgroup/slice/pod/job/memory.high", "max\n");
  root.Write("sys/fs/cgroup/slice/pod/job/memory.current", "1000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 8000);

  root.Write("sys/fs/cgroup/slice/pod/job/memory.high", "6000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 5000);

  // An ancestor's limit is higher, but its other children have used most of it.
  root.Write("sys/fs/cgroup/slice/memory.high", "20000\n");
  root.Write("sys/fs/cgroup/slice/memory.current", "19000\n");
  root.Write("sys/fs/cgroup/slice/memory.stat", "inactive_file 1500\nactive_file 500\n");
  EXPECT_EQ(AvailableMemory(root.path()), 3000);

  root.Write("sys/fs/cgroup/slice/memory.max", "18000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 1000);

  // Unlike the hard limit, the throttle limit can be exceeded.
  root.Write("sys/fs/cgroup/slice/pod/job/memory.current", "7000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 0);
}

TEST(System, ObeysVersion1Cgroups) {
  const TempFolder root;
  root.Write("proc/self/cgroup", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.Write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
  root.Write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 4000);
  EXPECT_EQ(UsableCores(root.path()), 1);
}

}  // namespace
}  // namespace larder
