// Stores with models that PyTorch exported, and with one whose tables dwarf their cache.

#include <atomic>
#include <filesystem>
#include <iostream>
#include <map>
#include <thread>

#include "base/testing/shared_models.h"
#include "base/testing/status_matchers.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_files.h"
#include "gmock/gmock.h"
#include "ps/testing/valkey_server.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

class StoreSoak : public RunFixture {
 protected:
  void Import(const std::string& model, const std::string& store) const {
    const ProcessResult result =
        RunProcess({PathBesideThisBinary("../larder-ctl").value(), "store", "import", model, store})
            .value();
    ASSERT_EQ(result.exit_status, 0) << result.err;
  }

  // The bytes of a shared model's outputs, by file.
  std::map<std::string, std::string> Score(std::string_view model,
                                           std::vector<std::string> flags) const {
    std::filesystem::remove_all(folder_.PathOf("out"));
    flags.insert(flags.end(), {SharedModelFolder(model) + "model.onnx", "--output=out/",
                               "--input=" + SharedModelFolder(model) + "case_2/inputs"});
    EXPECT_GT(Succeed(flags).rows(), 0) << model;
    std::map<std::string, std::string> outputs;
    for (const auto& file : std::filesystem::directory_iterator(folder_.PathOf("out")))
      outputs[file.path().filename()] = Read(file.path());
    return outputs;
  }

  const std::string embedded_ = "--store=rocksdb:" + folder_.PathOf("store");
};

TEST_F(StoreSoak, SharedModelsGiveTheSameBitsFromEachStoreThroughMigrationAndFailover) {
  ps::ValkeyCluster cluster;
  const std::string remote = "--store=" + cluster.uri();
  const std::vector<std::string> models = {"ncf",    "dlrm", "dlrm_bags", "deepfm",
                                           "dcn_v2", "din",  "two_tower"};
  std::map<std::string, std::map<std::string, std::string>> expected;
  for (const std::string& model : models) {
    expected[model] = Score(model, {});
    for (const std::string& store : {embedded_, remote})
      Import(SharedModelFolder(model) + "model.onnx", store);
  }
  const auto expect_same = [&](const std::string& model, const std::string& store,
                               const char* cache) {
    EXPECT_TRUE(Score(model, {store, cache, "--store_timeout_ms=30000"}) == expected[model])
        << model << " " << store << " " << cache;
  };
  for (const std::string& model : models) {
    for (const char* cache : {"--device_cache=auto", "--device_cache=10%"}) {
      expect_same(model, embedded_, cache);
      expect_same(model, remote, cache);
    }
  }

  // Slots move for as long as the models are being scored.
  std::atomic<int> moved = 0;
  {
    const std::jthread mover([&](const std::stop_token& stop) {
      for (int from = 0; !stop.stop_requested(); from = 1 - from) {
        for (const int slot : cluster.UsedSlots(from)) {
          if (stop.stop_requested()) return;
          cluster.Migrate(slot, from, 1 - from, [] { usleep(5000); });
          ++moved;
        }
      }
    });
    for (int round = 0; round == 0 || (round < 3 && moved <= 20); ++round) {
      for (const std::string& model : models) expect_same(model, remote, "--device_cache=10%");
    }
  }
  EXPECT_GT(moved, 20);

  cluster.primary(2).Kill();
  for (const std::string& model : models) expect_same(model, remote, "--device_cache=10%");
}

TEST_F(StoreSoak, ALargeModelStaysWithinItsBudget) {
  constexpr int64_t kAllowance = 150 << 20;
  const DlrmSpec spec = {.rows = 50'000, .bottom = {64}, .top = {64}};
  const std::string model = folder_.PathOf("dlrm.onnx");
  LARDER_ASSERT_OK(WriteDlrm(spec, model));
  LARDER_ASSERT_OK(WriteDlrmRequests(spec, 20 * 2048, folder_.PathOf("in.csv")));
  Import(model, embedded_);
  for (const std::string& source :
       {std::string("--direct_io=false"), std::string("--direct_io"), embedded_}) {
    const RunStats stats =
        Succeed({model, "--input=in.csv", "--output=out.csv", "--device_cache=10%", source});
    const int64_t budget = spec.TableBytes() / 10;
    const auto peak = static_cast<int64_t>(stats.peak_rss_bytes());
    std::cout << source << ": " << (peak >> 20) << " MiB at most, with a budget of "
              << (budget >> 20) << " MiB; load " << stats.load_ms() << " ms, run " << stats.run_ms()
              << " ms\n";
    EXPECT_GT(stats.tables(0).evictions(), 0);
    EXPECT_LT(peak, budget + kAllowance) << source;
  }
}

}  // namespace
}  // namespace larder
