// Groups on the doubles of the vendors' libraries, which abort if the wrong context is current.

#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "device/ascend/backend.h"
#include "device/cuda/backend.h"
#include "flow/model/testing/four_tables.h"
#include "flow/model/testing/model_fixture.h"

namespace larder {
namespace {

class VendorGroups : public ModelFixture {
 protected:
  std::shared_ptr<const Model> Load(const char* devices, CacheSize cache = {}) {
    return LoadAfresh(path_, {},
                      {.device = devices,
                       .backends = {AscendBackend(), CudaBackend()},
                       .device_cache = cache,
                       .host_cache = cache});
  }

  // This thread moves between the two models' devices, and fresh threads run and destroy the group.
  void ExpectAgreement(const char* group, const char* alone) {
    const auto reference = Load(alone);
    for (const CacheSize cache : {CacheSize(), CacheSize::Percent(5)}) {
      auto model = Load(group, cache);
      ExpectSameBits(*model, *reference);
      std::vector<Tensor> bad = FourTableInputs(5);
      bad[1].values<int64_t>()[0] = 1 << 20;
      EXPECT_EQ(model->Run(bad).status().code(), absl::StatusCode::kOutOfRange);
      std::jthread([&] { ExpectSameBits(*model, *reference); }).join();
      std::jthread([&] { model.reset(); }).join();
    }
  }

  const std::string path_ = Write(kFourTables, FourTableWeights());
};

TEST_F(VendorGroups, TwoGpusGiveTheBitsOfOne) { ExpectAgreement("cuda:1,cuda:0", "cuda:0"); }

TEST_F(VendorGroups, OneOrTwoNpusGiveTheBitsOfTheCpu) {
  ExpectAgreement("ascend:0", "cpu");
  ExpectAgreement("ascend:1,ascend:0", "ascend:0");
}

}  // namespace
}  // namespace larder
