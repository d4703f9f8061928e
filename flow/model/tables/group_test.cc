// Tables spread over several devices, and devices that only hold rows.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "device/sim/backend.h"
#include "flow/model/testing/four_tables.h"
#include "flow/model/testing/model_fixture.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using enum absl::StatusCode;

std::vector<std::string> LayoutOf(const Model& model) {
  std::vector<std::string> layout;
  for (const TableReport& table : model.Tables())
    layout.push_back(absl::StrCat(table.name, " ", table.device));
  return layout;
}

class Overflowing final : public Context {
 public:
  Overflowing(std::unique_ptr<Context> inner, const int64_t& count)
      : inner_(std::move(inner)), count_(count) {}

  const DeviceProperties& properties() const override { return inner_->properties(); }
  absl::Status MakeCurrent() override { return inner_->MakeCurrent(); }
  Stream& default_stream() override { return inner_->default_stream(); }
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override { return inner_->CreateStream(); }
  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override { return inner_->CreateEvent(); }
  absl::StatusOr<Buffer> Allocate(size_t size) override { return inner_->Allocate(size); }
  absl::StatusOr<Buffer> AllocateHost(size_t size) override { return inner_->AllocateHost(size); }
  absl::StatusOr<size_t> AvailableMemory() override { return inner_->AvailableMemory(); }
  int64_t overflow_warnings() const override { return count_; }

 private:
  std::unique_ptr<Context> inner_;
  const int64_t& count_;
};

class GroupTest : public ModelFixture {
 protected:
  std::shared_ptr<const Model> Load(const char* devices, CacheSize cache = {},
                                    const SimOptions& sim = {}) {
    return LoadAfresh(path_, {.fallback = falls_back_},
                      {.device = devices,
                       .backends = {SimBackend(sim)},
                       .device_cache = cache,
                       .host_cache = cache});
  }

  const Initializers weights_ = FourTableWeights();
  std::string path_ = Write(kFourTables, weights_);
  bool falls_back_ = false;
};

TEST_F(GroupTest, BalancesTablesBySize) {
  const auto model = Load("sim:3,sim:1");
  EXPECT_THAT(LayoutOf(*model), ElementsAre("a sim:3", "b sim:1", "c sim:1", "d sim:1"));
  EXPECT_THAT(model->DescribeProgram(), AllOf(ContainsRegex(R"(sim:3 [^=]*= lookup.mean.\(a,)"),
                                              ContainsRegex(R"(sim:1 [^=]*= lookup.sum.\(b,)"),
                                              ContainsRegex("sim:3 [^=]*= row_product")));
}

TEST_F(GroupTest, GivesTheBitsOfOneDevice) {
  for (const bool compute_kernels : {true, false}) {
    const SimOptions sim = {.compute_kernels = compute_kernels};
    const auto alone = Load("sim:0", {}, sim);
    for (const char* group : {"sim:0,sim:1", "sim,sim:1,sim:2,sim:3,sim:4"}) {
      for (const CacheSize cache : {CacheSize(), CacheSize::Percent(5), CacheSize::Bytes(0)}) {
        SCOPED_TRACE(absl::StrCat(group, " ", cache.ToString()));
        ExpectSameBits(*Load(group, cache, sim), *alone);
      }
    }
  }
}

TEST_F(GroupTest, ServesEachProgramOfAModelThatFallsBack) {
  std::string text(kFourTables);
  const std::string_view scores = "scores = Gemm<transB = 1>(bags, c)";
  text.replace(text.find(scores), scores.size(),
               "soft = Gemm<transB = 1>(bags, c)  scores = Hardmax(soft)");
  path_ = Write(text, weights_, "mixed.onnx");
  falls_back_ = true;
  const auto group = Load("sim:0,sim:1", CacheSize::Percent(5));
  EXPECT_THAT(group->FallbackOperators(), ElementsAre("Hardmax"));
  EXPECT_THAT(LayoutOf(*group), ElementsAre("a sim:0", "b sim:1", "c sim:1", "d sim:1"));
  ExpectSameBits(*group, *Load("sim:0"));
}

TEST_F(GroupTest, HoldsTablesThatFitOnNeitherDeviceAlone) {
  const SimOptions small = {.memory = kFourTableBytes * 3 / 4};
  const CacheSize all = CacheSize::Percent(100);
  EXPECT_THAT(NewRuntime({.device = "sim:0", .backends = {SimBackend(small)}, .device_cache = all})
                  ->Load(path_),
              StatusIs(kResourceExhausted));
  const auto group = Load("sim:0,sim:1", all, small);
  EXPECT_THAT(group->Tables(), Each(Field(&TableReport::cached, false)));
  EXPECT_EQ(BitsOfRun(*group, FourTableInputs(20)), BitsOfRun(*Load("sim:0"), FourTableInputs(20)));
}

TEST_F(GroupTest, DividesACacheOfSoManyBytesEqually) {
  const auto cached = [&](int64_t bytes) {
    std::string names;
    for (const TableReport& table : Load("sim:0,sim:1", CacheSize::Bytes(bytes))->Tables())
      names += table.cached ? table.name : "";
    return names;
  };
  // Table a has 128,000 bytes, and b and d together 126,000.
  EXPECT_EQ(cached(256'000), "");
  EXPECT_EQ(cached(255'000), "a");
  EXPECT_EQ(cached(251'000), "abd");
}

TEST_F(GroupTest, PrefetchTakesNoDeviceMemoryForTheRestOfTheRun) {
  const auto control = std::make_shared<SimControl>();
  const auto model = Load("sim:0,sim:1", CacheSize::Bytes(0), {.control = control});
  const int64_t allocations = control->count(SimCall::kAllocate);
  model->Prefetch(FourTableInputs(300));
  EXPECT_EQ(control->count(SimCall::kAllocate), allocations);
}

TEST_F(GroupTest, TheCompileCacheTellsGroupsApartBySize) {
  for (const auto& [devices, outcome] : {std::pair("sim:0", CacheOutcome::kMiss),
                                         {"sim:0,sim:1", CacheOutcome::kMiss},
                                         {"sim:0,sim:1,sim:2", CacheOutcome::kMiss},
                                         {"sim:5,sim:4", CacheOutcome::kHit}}) {
    const auto model = Load(devices);
    EXPECT_EQ(report_.compile_cache, outcome) << devices;
    EXPECT_EQ(LayoutOf(*model)[0], absl::StrCat("a ", std::string_view(devices, 5)));
  }
}

TEST_F(GroupTest, ReportsAnyFailureOfADeviceAndThenWorks) {
  const auto control = std::make_shared<SimControl>();
  const std::vector<Tensor> inputs = FourTableInputs(9);
  const std::string expected = BitsOfRun(*Load("sim:0"), inputs);
  for (const SimCall call : {SimCall::kAllocate, SimCall::kCopy, SimCall::kLaunch}) {
    for (int64_t successes = 0;; ++successes) {
      const auto model = Load("sim:0,sim:1", {}, {.control = control});
      const int64_t faults = control->fault_count(call);
      control->FailAfter(call, successes);
      const absl::Status outcome = model->Run(inputs).status();
      control->FailAfter(call, 0, 0);
      if (control->fault_count(call) == faults) {
        EXPECT_GT(successes, 3);
        break;
      }
      // A second allocation may leave out the spare room that the first asked for.
      EXPECT_TRUE(!outcome.ok() || call == SimCall::kAllocate) << successes;
      EXPECT_EQ(BitsOfRun(*model, inputs), expected) << successes;
    }
  }
}

TEST_F(GroupTest, ServesManyThreads) {
  const auto alone = Load("sim:0");
  const auto group = Load("sim:0,sim:1", CacheSize::Percent(5));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread)
    threads.emplace_back([&] { ExpectSameBits(*group, *alone); });
}

TEST_F(GroupTest, DevicesThatOnlyHoldRowsLeaveTheCpuItsOwnProgram) {
  const auto cpu = Load("cpu");
  for (const char* devices : {"sim:0", "sim:0,sim:1"}) {
    for (const CacheSize cache : {CacheSize(), CacheSize::Percent(5), CacheSize::Bytes(0)}) {
      SCOPED_TRACE(absl::StrCat(devices, " ", cache.ToString()));
      const auto model = Load(devices, cache, {.computes_on_rows = false, .slot_alignment = 64});
      ExpectSameBits(*model, *cpu);
      EXPECT_EQ(model->DescribeProgram(), cpu->DescribeProgram());
      EXPECT_THAT(model->Devices(), Each(Field(&DeviceReport::computes_on_rows, false)));
      EXPECT_EQ(model->Tables()[0].device, "sim:0");
    }
  }
}

TEST_F(GroupTest, WarnsOfOverflowLessAndLessOften) {
  int64_t overflows = 0;
  Backend backend = SimBackend();
  backend.open = [&](int ordinal, ThreadPool& pool) {
    Device device = SimBackend().open(ordinal, pool).value();
    if (ordinal == 1)
      device.context = std::make_unique<Overflowing>(std::move(device.context), overflows);
    return device;
  };
  std::vector<std::string> warnings;
  const auto model = LoadAfresh(
      path_, {},
      {.device = "sim:0,sim:1", .backends = {backend}, .warn = [&](std::string_view text) {
         warnings.emplace_back(text);
       }});
  for (; overflows < 6; ++overflows) LARDER_EXPECT_OK(model->Run(FourTableInputs(2)).status());
  EXPECT_THAT(warnings, ElementsAre("sim:1 has reported numeric overflow 1 time",
                                    HasSubstr("2 times"), HasSubstr("4 times")));
}

TEST_F(GroupTest, RefusesWhatIsNoGroup) {
  for (const auto& [devices, cause] :
       {std::pair<std::string, const char*>("sim,sim:00", "names device 0 twice"),
        {"cpu,cpu", "twice"},
        {"sim:0,cpu", "mixes kinds"},
        {"sim:0,", "empty entry"},
        {"sim:0,sim:x", "unknown device \"sim:x\""},
        {std::string(64, ','), "more than 64"}}) {
    EXPECT_THAT(Runtime::Create({.device = devices, .backends = {SimBackend()}}),
                StatusIs(kInvalidArgument, HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace larder
