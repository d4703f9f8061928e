#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/testing/array.h"
#include "device/testing/contract.h"
#include "device/update_row.h"

namespace larder {
namespace {

constexpr int64_t kTableRows = 23;
constexpr float kUntouched = -77;
constexpr const char* kOnlyHoldsRows = "the device only holds rows";

// One random pooling task, with host copies of its table and lists.
struct PoolCase {
  PoolTask task;
  std::vector<std::byte> records;
  std::vector<float> table;  // The values that the records hold.
  std::vector<int64_t> ids;
  std::vector<int64_t> starts;  // One more than there are bags.
  std::vector<float> weights;
};

ExactNumber ExpectedResult(const PoolCase& pool_case, int64_t bag, int64_t column) {
  ExactNumber sum = 0;
  ExactNumber max = -std::numeric_limits<ExactNumber>::infinity();
  int64_t count = 0;
  for (int64_t i = pool_case.starts[bag]; i < pool_case.starts[bag + 1]; ++i) {
    if (pool_case.ids[i] == kNoRow) continue;
    const ExactNumber value =
        ExactNumber{pool_case.table[pool_case.ids[i] * pool_case.task.width + column]} *
        (pool_case.weights.empty() ? 1 : pool_case.weights[i]);
    sum += value;
    if (value > max || std::isnan(value)) max = value;
    ++count;
  }
  if (count == 0) return 0;
  if (pool_case.task.pooling == Pooling::kMax) return max;
  return pool_case.task.pooling == Pooling::kMean ? sum / count : sum;
}

RowFormat AnyPooledFormat(RandomOperands& generator) {
  using Offset = Quantization::Offset;
  if (generator.OneIn(2))
    return generator.Pick<DType>(
        {DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kBfloat16});
  return RowFormat(
      Quantization{generator.Pick<int>({4, 8}), generator.Pick<int64_t>({0, 0, 16, 48}),
                   generator.Pick<Offset>({Offset::kCentered, Offset::kZeroPoint, Offset::kBias}),
                   generator.Pick<DType>({DType::kFloat32, DType::kFloat16})});
}

void FillTable(RandomOperands& generator, PoolCase& pool_case) {
  const RowFormat& format = pool_case.task.row_type;
  const int64_t width = pool_case.task.width;
  for (ExactNumber value : generator.SmallValues(DType::kFloat32, kTableRows * width)) {
    if (format.quantization() == nullptr && generator.OneIn(150))
      value = generator.Pick<ExactNumber>({NAN, INFINITY, -INFINITY, 1e-6});
    pool_case.table.push_back(static_cast<float>(value));
  }
  pool_case.records.resize(kTableRows * format.RowSize(width));
  for (int64_t row = 0; row < kTableRows && width > 0; ++row) {
    const absl::Span<float> values = absl::MakeSpan(pool_case.table).subspan(row * width, width);
    std::byte* const record = &pool_case.records[row * format.RowSize(width)];
    EncodeRow(format, values, record);
    DecodeRow(format, record, values);
  }
}

// Fills in everything except the task's device addresses.
PoolCase AnyPoolCase(RandomOperands& generator) {
  PoolCase pool_case;
  PoolTask& task = pool_case.task;
  task.row_type = AnyPooledFormat(generator);
  task.width = generator.Pick<int64_t>({0, 1, 3, 8, 16, 17, 32, 50, 64, 100, 128, 301});
  task.output_stride = task.width + generator.Between(0, 3);
  task.pooling = generator.Pick<Pooling>({Pooling::kSum, Pooling::kMean, Pooling::kMax});
  task.bag_count = generator.Pick<int64_t>({0, 1, 2, 9, 70});

  FillTable(generator, pool_case);
  const auto bag_size = generator.Pick<int64_t>({-1, -1, -1, 0, 1, 1, 20});
  pool_case.starts = {bag_size < 0 ? generator.Between(0, 2) : 0};
  for (int64_t bag = 0; bag < task.bag_count; ++bag) {
    pool_case.starts.push_back(pool_case.starts.back() +
                               (bag_size < 0 ? generator.Between(0, 6) : bag_size));
  }
  task.rows.count = pool_case.starts.back();
  const bool is_weighted = generator.OneIn(3);
  for (int64_t i = 0; i < task.rows.count; ++i) {
    pool_case.ids.push_back(generator.OneIn(8) ? kNoRow : generator.Between(0, kTableRows - 1));
    if (is_weighted)
      pool_case.weights.push_back(static_cast<float>(generator.Between(-20, 20)) / 10);
  }
  return pool_case;
}

bool HasEvenBags(const PoolCase& pool_case) {
  for (int64_t bag = 0; bag < pool_case.task.bag_count; ++bag) {
    if (pool_case.starts[bag] * pool_case.task.bag_count != bag * pool_case.task.rows.count)
      return false;
  }
  return true;
}

void ExpectResults(const PoolCase& pool_case, const std::vector<float>& results) {
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    const int64_t column = i % pool_case.task.output_stride;
    const auto expected =
        static_cast<float>(column < pool_case.task.width
                               ? ExpectedResult(pool_case, i / pool_case.task.output_stride, column)
                               : kUntouched);
    ASSERT_TRUE(results[i] == expected || std::abs(results[i] - expected) < 1e-5 ||
                (std::isnan(results[i]) && std::isnan(expected)))
        << "element " << i << " in " << pool_case.task.row_type.ToString() << " of width "
        << pool_case.task.width << " is " << results[i] << ", not " << expected;
  }
}

TEST_P(RowKernelsContract, PoolsRandomBagsOfSeveralTables) {
  if (!device_.row_kernels->computes_on_rows()) GTEST_SKIP() << kOnlyHoldsRows;
  for (int round = 0; round < 90; ++round) {
    std::vector<PoolCase> pool_cases;
    std::vector<PoolTask> tasks;
    for (int i = 0; i < round % 7; ++i) {
      const PoolCase& pool_case = pool_cases.emplace_back(AnyPoolCase(random_));
      PoolTask& task = tasks.emplace_back(pool_case.task);
      task.rows.base = reinterpret_cast<uintptr_t>(Upload(pool_case.records));
      task.rows.stride = static_cast<int64_t>(task.row_type.RowSize(task.width));
      task.rows.indices = Upload(pool_case.ids);
      if (!HasEvenBags(pool_case)) {
        task.bag_starts = Upload(std::vector(pool_case.starts.begin(), pool_case.starts.end() - 1));
      }
      if (!pool_case.weights.empty()) task.weights = Upload(pool_case.weights);
      task.output = Upload(std::vector(task.bag_count * task.output_stride, kUntouched));
    }
    device_.row_kernels->Pool(stream(), tasks);
    for (size_t i = 0; i < tasks.size(); ++i) {
      ExpectResults(pool_cases[i], Download(static_cast<const float*>(tasks[i].output),
                                            tasks[i].bag_count * tasks[i].output_stride));
    }
  }
}

TEST_P(RowKernelsContract, APlainGatherKeepsEveryBit) {
  if (!device_.row_kernels->computes_on_rows()) GTEST_SKIP() << kOnlyHoldsRows;
  // Minus zero, a signalling NaN, a NaN with a payload and a subnormal.
  const std::vector<uint32_t> row = {0x80000000, 0x7F800001, 0xFFC12345, 0x00000001};
  uint32_t* output = Upload(std::vector<uint32_t>(row.size()));
  const PoolTask task = {
      .rows = {reinterpret_cast<uintptr_t>(Upload(row)), 16, Upload(std::vector<int64_t>{0}), 1},
      .width = 4,
      .bag_count = 1,
      .output = output};
  device_.row_kernels->Pool(stream(), {task});
  EXPECT_EQ(Download(output, row.size()), row);
}

TEST_P(RowKernelsContract, CopiesRowsThatCannotBePooled) {
  if (!device_.row_kernels->computes_on_rows()) GTEST_SKIP() << kOnlyHoldsRows;
  const auto expect_copies = [&]<typename T>(T first) {
    constexpr int64_t kWidth = 5;
    std::vector<T> table(3 * kWidth);
    std::iota(table.begin(), table.end(), first);
    T* const output = Upload(std::vector<T>(2 * (kWidth + 1)));
    const RowList rows = {reinterpret_cast<uintptr_t>(Upload(table)), kWidth * sizeof(T),
                          Upload(std::vector<int64_t>{2, 0}), 2};
    device_.row_kernels->Pool(stream(), {{.rows = rows,
                                          .row_type = DTypeOf<T>(),
                                          .width = kWidth,
                                          .bag_count = 2,
                                          .output = output,
                                          .output_stride = kWidth + 1}});
    std::vector<T> expected(2 * (kWidth + 1));
    std::copy_n(table.begin() + 2 * kWidth, kWidth, expected.begin());
    std::copy_n(table.begin(), kWidth, expected.begin() + kWidth + 1);
    EXPECT_EQ(Download(output, expected.size()), expected);
  };
  expect_copies(int8_t{-7});
  expect_copies(uint16_t{60000});
  expect_copies(int64_t{1} << 60);
}

TEST_P(RowKernelsContract, PoolsTheSameBitsWhereverTheRowsLie) {
  if (!device_.row_kernels->computes_on_rows()) GTEST_SKIP() << kOnlyHoldsRows;
  constexpr int64_t kWidth = 37;
  constexpr int64_t kRowSize = kWidth * sizeof(float);
  Array table = Array::Contiguous(DType::kFloat32, {kTableRows, kWidth});
  const std::vector<std::byte> bytes =
      table.Assign(random_.SmallValues(DType::kFloat32, kTableRows * kWidth)).bytes();
  std::vector<int64_t> ids;
  std::vector<int64_t> addresses;
  for (int64_t id = 0; id < kTableRows; ++id) {
    // Each row has an allocation of its own, and another misalignment within it.
    std::vector<std::byte> moved(id * sizeof(float));
    moved.insert(moved.end(), bytes.begin() + id * kRowSize, bytes.begin() + (id + 1) * kRowSize);
    ids.push_back(id);
    addresses.push_back(reinterpret_cast<intptr_t>(Upload(moved) + id * sizeof(float)));
  }
  const auto pool = [&](RowList rows) {
    float* output = Upload(std::vector<float>(kWidth));
    device_.row_kernels->Pool(stream(),
                              {{.rows = rows, .width = kWidth, .bag_count = 1, .output = output}});
    return Download(output, kWidth);
  };
  EXPECT_EQ(pool({reinterpret_cast<uintptr_t>(Upload(bytes)), kRowSize, Upload(ids), kTableRows}),
            pool({0, 1, Upload(addresses), kTableRows}));
}

double Rounded(double value) { return static_cast<float>(value); }

// Applies the optimizer step to one element. Each operation is done in double and rounded to float,
// which gives exactly the float32 result and keeps the compiler from fusing operations.
void StepElement(const UpdateRule& rule, double gradient, float* weight, int64_t width) {
  double direction = gradient;
  if (rule.kind != UpdateRule::Kind::kSgd) {
    const bool is_adam = rule.kind == UpdateRule::Kind::kAdam;
    float& square = weight[is_adam ? 2 * width : width];
    double growth = Rounded(gradient * gradient);
    if (is_adam) {
      float& mean = weight[width];
      mean = static_cast<float>(mean + Rounded(Rounded(gradient - mean) * rule.mean_share));
      direction = mean;
      growth = Rounded(Rounded(growth - square) * rule.square_share);
    }
    square = static_cast<float>(square + growth);
    direction = Rounded(direction / Rounded(Rounded(std::sqrt(double{square})) + rule.epsilon));
  }
  *weight = static_cast<float>(*weight - Rounded(rule.rate * direction));
}

void StepRow(const UpdateRule& rule, std::vector<double> gradient, float* record) {
  const int64_t width = std::ssize(gradient);
  for (int64_t i = 0; i < width; ++i)
    gradient[i] = Rounded(gradient[i] + Rounded(double{rule.weight_decay} * record[i]));
  if (rule.kind != UpdateRule::Kind::kRowWiseAdagrad || width == 0) {
    for (int64_t i = 0; i < width; ++i) StepElement(rule, gradient[i], record + i, width);
    return;
  }
  double total = 0;
  for (int64_t first = 0; first < kRowWiseSums; ++first) {
    double sum = 0;
    for (int64_t i = first; i < width; i += kRowWiseSums)
      sum = Rounded(sum + Rounded(gradient[i] * gradient[i]));
    total = Rounded(total + sum);
  }
  record[width] = static_cast<float>(record[width] + Rounded(total / static_cast<double>(width)));
  const double rate =
      Rounded(rule.rate / Rounded(Rounded(std::sqrt(double{record[width]})) + rule.epsilon));
  for (int64_t i = 0; i < width; ++i)
    record[i] = static_cast<float>(record[i] - Rounded(rate * gradient[i]));
}

TEST_P(RowKernelsContract, UpdatesRowsOfSeveralTablesToTheBit) {
  if (!device_.row_kernels->computes_on_rows()) GTEST_SKIP() << kOnlyHoldsRows;
  constexpr int64_t kSlots = 211;  // A prime, so that multiples of 7 are distinct slots.
  const auto draw = [&](int64_t count, int64_t low) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random_.Between(low, 999)) / 777;
    return values;
  };
  for (int round = 0; round < 24; ++round) {
    std::vector<UpdateTask> tasks(round % 6);
    std::vector<std::vector<float>> expected;
    std::vector<const float*> tables;
    for (UpdateTask& task : tasks) {
      const auto kind = static_cast<UpdateRule::Kind>(random_.Between(0, 3));
      task.rule = {kind,   random_.Pick<float>({0.1F, 0.003F}), 1e-8F, 0.1F,
                   0.001F, random_.Pick<float>({0, 0.03F})};
      task.width = random_.Pick<int64_t>({0, 1, 3, 8, 17, 64, 130});
      const int64_t stride =
          task.width + StateWidth(kind, task.width) + random_.Pick<int64_t>({0, 0, 1, 4});
      std::vector<float>& values = expected.emplace_back(draw(kSlots * stride, 0));
      tables.push_back(Upload(values));
      std::vector<int64_t> slots(random_.Pick<int64_t>({0, 1, 40, 200}));
      const std::vector<float> gradients = draw(std::ssize(slots) * task.width, -999);
      for (int64_t i = 0; i < std::ssize(slots); ++i) {
        slots[i] = i * 7 % kSlots;
        const auto own = gradients.begin() + i * task.width;
        StepRow(task.rule, {own, own + task.width}, values.data() + slots[i] * stride);
      }
      task.rows = {reinterpret_cast<uintptr_t>(tables.back()), stride * 4, Upload(slots),
                   std::ssize(slots)};
      task.gradients = Upload(gradients);
    }
    device_.row_kernels->Update(stream(), tasks);
    for (size_t i = 0; i < tasks.size(); ++i) {
      EXPECT_TRUE(Download(tables[i], expected[i].size()) == expected[i])
          << "rule " << static_cast<int>(tasks[i].rule.kind) << ", width " << tasks[i].width;
    }
  }
}

TEST_P(RowKernelsContract, FailsTheStreamJustIfItCannotCompute) {
  const absl::StatusCode expected = device_.row_kernels->computes_on_rows()
                                        ? absl::StatusCode::kOk
                                        : absl::StatusCode::kUnimplemented;
  device_.row_kernels->Pool(stream(), {PoolTask{}});
  EXPECT_EQ(stream().Synchronize().code(), expected);
  device_.row_kernels->Update(stream(), {UpdateTask{}});
  EXPECT_EQ(stream().Synchronize().code(), expected);
  LARDER_EXPECT_OK(stream().Synchronize());
}

TEST_P(RowKernelsContract, SwapsRowsInAndOut) {
  const auto alignment = static_cast<int64_t>(context().properties().slot_alignment);
  constexpr int64_t kSlots = 1009;  // A prime, so that multiples of 7 are distinct slots.
  for (const int64_t row_size : {0, 1, 6, 64, 260}) {
    for (const int64_t count : {0, 1, 700}) {
      const int64_t slot_size = (row_size + 4 + alignment - 1) / alignment * alignment;
      std::vector<uint8_t> expected(kSlots * slot_size, 0xEE);
      uint8_t* table = Upload(expected);
      std::vector<int64_t> slots;
      std::vector<std::byte> packed;
      for (int64_t i = 0; i < count; ++i) {
        slots.push_back(i * 7 % kSlots);
        for (int64_t j = 0; j < row_size; ++j) {
          packed.push_back(static_cast<std::byte>(random_.Between(0, 255)));
          expected[slots.back() * slot_size + j] = static_cast<uint8_t>(packed.back());
        }
      }
      const bool on_device = device_.row_kernels->computes_on_rows();
      const RowList rows = {reinterpret_cast<uintptr_t>(table), slot_size,
                            on_device ? Upload(slots) : slots.data(), count};
      std::vector<std::byte> returned(packed.size());
      std::byte* const target = on_device ? Upload(returned) : returned.data();
      device_.row_kernels->SwapIn(stream(), on_device ? Upload(packed) : packed.data(), rows,
                                  row_size);
      device_.row_kernels->SwapOut(stream(), rows, target, row_size);
      EXPECT_TRUE(Download(table, expected.size()) == expected);
      EXPECT_TRUE((on_device ? Download(target, packed.size()) : returned) == packed);
    }
  }
}

}  // namespace
}  // namespace larder
