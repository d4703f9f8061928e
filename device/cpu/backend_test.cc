#include "device/cpu/backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/cpu/row_backend.h"
#include "device/cpu/simd_targets.h"
#include "device/testing/contract.h"
#include "hwy/targets.h"

namespace larder {
namespace {

// Opening one of these makes Highway use an instruction set, for each that this machine can run.
std::vector<Backend> BackendForEachTarget() {
  std::vector<Backend> backends;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    backends.push_back({hwy::TargetName(target), [target](int ordinal, ThreadPool& pool) {
                          hwy::SetSupportedTargetsForTest(target);
                          return CpuBackend().open(ordinal, pool);
                        }});
  }
  return backends;
}

std::string KindOf(const ::testing::TestParamInfo<Backend>& info) { return info.param.kind; }

INSTANTIATE_TEST_SUITE_P(Cpu, ContextContract, ::testing::Values(CpuBackend()));
INSTANTIATE_TEST_SUITE_P(Cpu, RowKernelsContract, ::testing::ValuesIn(BackendForEachTarget()),
                         KindOf);
INSTANTIATE_TEST_SUITE_P(Cpu, ComputeKernelsContract, ::testing::ValuesIn(BackendForEachTarget()),
                         KindOf);

class CpuTest : public BackendTest {};
INSTANTIATE_TEST_SUITE_P(Cpu, CpuTest, ::testing::Values(CpuRowBackend()));

TEST_P(CpuTest, HasOneOrdinal) {
  EXPECT_THAT(GetParam().open(1, pool_), StatusIs(absl::StatusCode::kNotFound));
}

TEST_P(CpuTest, TheRowBackendDiffersInItsFeatures) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Device full, CpuBackend().open(0, pool_));
  EXPECT_EQ(device_.compute_kernels, nullptr);
  EXPECT_NE(device_.features, full.features);
}

TEST_P(CpuTest, ALargeAllocationIsAlignedForHugePagesAndNotYetResident) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Buffer buffer, context().Allocate(64 << 20));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % (2 << 20), 0);
  std::vector<unsigned char> resident(buffer.size() / getpagesize());
  ASSERT_EQ(mincore(buffer.data(), buffer.size(), resident.data()), 0);
  EXPECT_EQ(std::ranges::count(resident, 0), resident.size());
}

// A table that is mapped from a model's file starts at any byte.
TEST_P(CpuTest, PoolsRowsWithoutAlignment) {
  const std::vector<float> row(19, 1.5F);
  std::vector<std::byte> file(row.size() * sizeof(float) + 1);
  std::memcpy(&file[1], row.data(), file.size() - 1);
  const std::vector<int64_t> ids = {0, 0};
  for (const int64_t count : {1, 2}) {
    std::vector<float> output(row.size());
    device_.row_kernels->Pool(
        stream(), {{.rows = {reinterpret_cast<uintptr_t>(&file[1]), 0, ids.data(), count},
                    .width = std::ssize(row),
                    .bag_count = 1,
                    .pooling = Pooling::kMean,
                    .output = output.data()}});
    EXPECT_EQ(output, row);
  }
}

}  // namespace
}  // namespace larder
