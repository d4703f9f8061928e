#include "flow/model/service/service.h"

#include <chrono>
#include <filesystem>
#include <future>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "device/ascend/backend.h"
#include "device/ascend/testing/control.h"
#include "device/sim/backend.h"
#include "flow/graph/testing/model_file.h"
#include "flow/sched/testing/toys.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::absl::StatusCode;
using sched::TensorOf;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

constexpr int64_t kRows = 1000;

// Row i is (2i, 2i + 1).
Initializers CountingTable() {
  std::vector<float> values(2 * kRows);
  std::iota(values.begin(), values.end(), 0.0F);
  return {{"table", Tensor::Of<float>({kRows, 2}, values)}};
}

class ServiceTest : public ::testing::Test {
 protected:
  ServiceTest() {
    WriteModel(folder_.path(),
               "lookup (int64[N] ids) => (float[N, 2] rows) { rows = Gather(table, ids) }",
               CountingTable(), {.name = "lookup.onnx"});
    // Looks up the rows that its input's numbers name.
    WriteModel(folder_.path(), R"(again (float[M, 2] numbers) => (float[M, 2, 2] rows) {
          ids = Cast<to = 7>(numbers)
          rows = Gather(table, ids)
        })",
               CountingTable(), {.name = "again.onnx"});
  }

  static std::unique_ptr<ServiceHost> Host(ServiceOptions options = {}) {
    options.runtime.backends = {AscendBackend(), SimBackend()};
    options.runtime.threads = 2;
    return ServiceHost::Create(std::move(options)).value();
  }

  // lookup.onnx, and then a stage with these fields.
  std::string Chain(const std::string& first, const std::string& second) const {
    return folder_.Write("pipeline.txtpb", absl::StrCat(R"(
        request { queue: "in" }
        stage { name: "first" model: "lookup.onnx" input { queue: "in" } output { queue: "mid" } )",
                                                        first, R"( }
        stage { name: "second" input { queue: "mid" } output { queue: "out" } )",
                                                        second, R"( }
        response { queue: "out" })"));
  }

  TempFolder folder_;
};

TEST_F(ServiceTest, MergesRequestsOfAnOnnxModelAndABadIdFailsAlone) {
  const auto service = Host({.batching = {.max_rows = 4, .max_delay = std::chrono::hours(1)}})
                           ->Load(folder_.PathOf("lookup.onnx"))
                           .value();
  std::vector<std::future<sched::Response>> responses;
  for (const int64_t id : {1, 2, 3, 4, 5, 6, 1000, 8})
    responses.push_back(sched::Start(service->pipeline(), {{TensorOf({id})}}));
  EXPECT_THAT(responses[2].get().value().tensors[0].values<float>(), ElementsAre(6, 7));
  EXPECT_THAT(responses[6].get(),
              StatusIs(StatusCode::kOutOfRange, AllOf(HasSubstr("'table'"), HasSubstr("row 0"))));
  EXPECT_THAT(responses[7].get().value().tensors[0].values<float>(), ElementsAre(16, 17));
  // One for the first four, and five to find the culprit among the others.
  EXPECT_EQ(service->pipeline().stats().stages[0].replicas[0].report.batches, 6);
}

TEST_F(ServiceTest, DoesNotMergeAModelThatMixesRows) {
  const std::string path =
      WriteModel(folder_.path(), "mix (float[N] x) => (float[N] y) { y = Softmax<axis = 0>(x) }");
  const auto service =
      Host({.batching = {.max_rows = 2, .max_delay = std::chrono::hours(1)}})->Load(path).value();
  EXPECT_NE(service->RowDependence(), "");
  auto other = sched::Start(service->pipeline(), {{Tensor::Of<float>({1}, {5})}});
  EXPECT_THAT(service->Run({Tensor::Of<float>({1}, {3})}).value()[0].values<float>(),
              ElementsAre(1));
}

TEST_F(ServiceTest, TwoStagesRunOnAscendAndReleaseIt) {
  ascend::FakeAclControl& acl = ascend::FakeAclControl::Get();
  auto service =
      Host({.runtime = {.device_cache = CacheSize::Percent(20)}})
          ->Load(Chain("device: 'ascend:0' replicas: 2", "device: 'ascend' model: 'again.onnx'"))
          .value();
  EXPECT_THAT(service->Devices(), ElementsAre(Field(&DeviceReport::name, "ascend:0")));
  std::vector<std::future<sched::Response>> responses;
  for (int64_t id = 0; id < 300; ++id)
    responses.push_back(sched::Start(service->pipeline(), {{TensorOf({id})}}));
  for (int id = 0; id < 300; ++id) {
    EXPECT_THAT(responses[id].get().value().tensors[0].values<float>(),
                ElementsAre(4 * id, 4 * id + 1, 4 * id + 2, 4 * id + 3));
  }
  EXPECT_THAT(service->Tables(), ElementsAre(Field(&TableReport::name, "first/table"),
                                             Field(&TableReport::lookups, 600)));
  EXPECT_EQ(acl.device_holds(), 1);
  service.reset();
  EXPECT_EQ(acl.device_holds(), 0);
}

TEST_F(ServiceTest, ReplicasOnSeveralDevicesFeedAPlugIn) {
  folder_.Write("weights.txt", "1 1 -1");
  const std::string plugin = std::filesystem::absolute("flow/sched/plugin/libexample.so");
  const auto service =
      Host()
          ->Load(Chain("device: ['cpu', 'sim:1']", "model: 'weights.txt' loader: '" + plugin + "'"))
          .value();
  EXPECT_EQ(service->pipeline().stats().stages[0].replicas.at(1).physical_device, 1);
  EXPECT_THAT(service->Tables(), ElementsAre(Field(&TableReport::name, "first/table@cpu"),
                                             Field(&TableReport::name, "first/table@sim:1")));
  EXPECT_THAT(service->Run({TensorOf({3, 9})}).value()[0].values<float>(), ElementsAre(0.5, 0.5));
}

TEST_F(ServiceTest, APipelinesDevicesShareTheCachesSizes) {
  // Each table takes 8,000 bytes, and so is resident only with more than half of this size.
  const ServiceOptions options = {.runtime = {.device_cache = CacheSize::Bytes(12'000)}};
  const auto are_cached = [](bool cached) { return Each(Field(&TableReport::cached, cached)); };
  const std::string single = folder_.PathOf("lookup.onnx");
  EXPECT_THAT(Host(options)->Load(single).value()->Tables(), are_cached(false));
  const std::string spread = Chain("", "device: 'sim:1' model: 'again.onnx'");
  const auto service = Host(options)->Load(spread).value();
  EXPECT_THAT(service->Tables(), AllOf(SizeIs(2), are_cached(true)));
  EXPECT_THAT(service->Run({TensorOf({1})}).value()[0].values<float>(), ElementsAre(4, 5, 6, 7));

  const auto unaware = Host(options);
  LARDER_ASSERT_OK(unaware->Load(single));
  EXPECT_THAT(unaware->Load(spread),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("'sim:1'")));
  const auto told = Host(options);
  told->ExpectFiles({single, spread});
  EXPECT_THAT(told->Load(single).value()->Tables(), are_cached(true));
  LARDER_EXPECT_OK(told->Load(spread));
}

TEST_F(ServiceTest, FindsAnAscendDeviceThatHasStopped) {
  const auto host = Host({.runtime = {.device = "ascend", .device_cache = CacheSize::Percent(20)}});
  const auto service = host->Load(folder_.PathOf("lookup.onnx")).value();
  LARDER_EXPECT_OK(host->CheckDevices());
  ascend::FakeAclControl::Get().FailAfter(ascend::FakeAclControl::kQueuedCopy, 0, 507'011);
  EXPECT_THAT(service->Run({TensorOf({3, 3, 3, 3})}), StatusIs(StatusCode::kInternal));
  EXPECT_THAT(host->CheckDevices(),
              StatusIs(StatusCode::kInternal, HasSubstr("ascend:0 has failed")));
}

TEST_F(ServiceTest, AnUnloadedModelIsNotKept) {
  const auto host = Host();
  const std::string path = folder_.PathOf("lookup.onnx");
  LoadReport report;
  auto first = host->Load(path).value();
  auto second = host->Load(path, &report).value();
  EXPECT_TRUE(report.function_cache_hit);
  first.reset();
  LARDER_EXPECT_OK(host->Load(path, &report));
  EXPECT_TRUE(report.function_cache_hit);
  second.reset();
  LARDER_EXPECT_OK(host->Load(path, &report));
  EXPECT_FALSE(report.function_cache_hit);
}

TEST_F(ServiceTest, RefusesOneGenerationForTwoModels) {
  EXPECT_THAT(Host({.load = {.generation = 1}})->Load(Chain("", "model: 'again.onnx'")),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("one generation")));
}

TEST_F(ServiceTest, AFailedLoadNamesFileAndStage) {
  const std::string path = Chain("", "model: 'absent.onnx'");
  EXPECT_THAT(Host()->Load(path),
              StatusIs(StatusCode::kNotFound,
                       StartsWith(path + ": stage 'second': " + folder_.PathOf("absent.onnx"))));
  EXPECT_THAT(Host()->Load(Chain("device: 'tpu'", "model: 'again.onnx'")),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("unknown device")));
}

}  // namespace
}  // namespace larder
