#include "flow/sched/plugin/loader.h"

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/sched/pipeline.h"
#include "flow/sched/plugin/convert.h"
#include "flow/sched/testing/toys.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::sched {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr char kExample[] = "flow/sched/plugin/libexample.so";

TEST(ExampleTest, ScoresAndItsOutputsOutliveEverythingElse) {
  const TempFolder folder;
  Response response;
  {
    Loaders loaders;
    const StageSpec stage = {
        .model = folder.Write("model", "1 2 -1\n"), .loader = kExample, .replicas = 2};
    LARDER_ASSERT_OK_AND_ASSIGN(const auto pipeline,
                                Pipeline::Create({.stages = {stage}}, loaders));
    EXPECT_EQ(pipeline->signature().inputs.at(0).TypeString(), "float32[rows, 2]");
    EXPECT_EQ(loaders.Get(kExample).value(), Loader::Open(std::string("./") + kExample).value());
    std::vector<std::future<Response>> others;
    for (int i = 0; i < 100; ++i)
      others.push_back(Start(*pipeline, {{Tensor::Of<float>({1, 2}, {0, 1})}}));
    response = pipeline->Call({{Tensor::Of<float>({2, 2}, {0, 1, 1, 0})}});
    for (auto& other : others)
      EXPECT_THAT(other.get().value().tensors.at(0).values<float>(), ElementsAre(0.5));
  }
  LARDER_ASSERT_OK(response);
  EXPECT_THAT(response->tensors.at(0).values<float>(),
              ElementsAre(0.5, FloatEq(1 / (1 + std::exp(-3.0F)))));
}

TEST(ExampleTest, SaysWhatIsWrong) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(const auto loader, Loader::Open(kExample));
  EXPECT_THAT(loader->Load({.model = "absent"}),
              StatusIs(StatusCode::kNotFound, "absent: cannot open"));
  EXPECT_THAT(loader->Load({.model = folder.Write("m", "1 2 x")}),
              StatusIs(StatusCode::kInvalidArgument));
  EXPECT_THAT(loader->Load({.device = "npu:3"}),
              StatusIs(StatusCode::kNotFound, "npu:3: no such device"));
  EXPECT_THAT(Loader::Open("./absent.so"),
              StatusIs(StatusCode::kNotFound, StartsWith("cannot open a loader: ./absent.so")));
  EXPECT_THAT(Loader::Open("libm.so.6"),
              StatusIs(StatusCode::kNotFound, HasSubstr("it has no LarderGetLoader")));
}

TEST(ExampleTest, ANewBuildIsNotPassedOverForTheOneThatIsOpen) {
  const TempFolder folder;
  const std::string path = folder.PathOf("loader.so");
  std::filesystem::copy_file(kExample, path);
  LARDER_ASSERT_OK_AND_ASSIGN(std::shared_ptr<Loader> old, Loader::Open(path));
  std::filesystem::copy_file(kExample, path + ".new");
  std::filesystem::rename(path + ".new", path);
  EXPECT_THAT(Loader::Open(path),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("earlier build is still open")));
  old.reset();
  LARDER_EXPECT_OK(Loader::Open(path));
}

// A plug-in that notes each call, and fails or misbehaves as told. Its models give their input
// back.
class ScriptedTest : public ::testing::Test {
 protected:
  static ScriptedTest& Self(void* state) { return *static_cast<ScriptedTest*>(state); }

  LarderCode Note(const std::string& call, LarderError* error = nullptr) {
    calls_ += calls_.empty() ? call : " " + call;
    if (call != failing_) return LARDER_OK;
    std::snprintf(error->message, sizeof(error->message), "%s failed", call.c_str());
    return LARDER_INTERNAL;
  }

  std::shared_ptr<Loader> Open() { return Loader::FromFunctions(&functions_).value(); }

  std::string calls_;
  std::string failing_;
  std::function<void(const LarderLoadRequest&)> on_load_ = [](const LarderLoadRequest&) {};
  std::function<void(LarderMessage&)> spoil_ = [](LarderMessage&) {};
  DLManagedTensorVersioned* held_ = nullptr;
  uint64_t transaction_ = 0;

  const ExportedSignature exported_{Scaler(1, 1).signature};
  LarderSignature signature_ = *exported_.get();
  LarderRequestQueue requests_ = {sizeof(requests_), 3, 1,
                                  [](void* self, const LarderMessage* request, LarderError*) {
                                    Self(self).held_ = request->tensors[0];
                                    Self(self).transaction_ = request->transaction;
                                    return LARDER_OK;
                                  }};
  LarderResponseQueue responses_ = {sizeof(responses_), 3,
                                    [](void* self, LarderMessage* response, LarderError* error) {
                                      response->tensors[0] = Self(self).held_;
                                      response->transaction = Self(self).transaction_;
                                      Self(self).spoil_(*response);
                                      return Self(self).Note("pop", error);
                                    }};
  LarderLoader functions_ = {
      .struct_size = sizeof(functions_),
      .version = LARDER_LOADER_VERSION,
      .context = this,
      .initialize =
          [](void* self, const char*, void** device, LarderError* error) {
            return Self(*device = self).Note("initialize", error);
          },
      .create = [](void* self, void** handle,
                   LarderError* error) { return Self(*handle = self).Note("create", error); },
      .load =
          [](void* handle, const LarderLoadRequest* request, LarderLoadedModel* model,
             LarderError* error) {
            ScriptedTest& self = Self(handle);
            self.on_load_(*request);
            *model = {sizeof(*model), &self.signature_, &self.requests_, &self.responses_};
            return self.Note("load", error);
          },
      .unload = [](void* self) { Self(self).Note("unload"); },
      .destroy = [](void* self) { Self(self).Note("destroy"); },
      .finalize = [](void* self) { Self(self).Note("finalize"); }};
};

TEST_F(ScriptedTest, OneDeviceHoldsManyModelsAndFinalizeUnloadsThemAll) {
  const auto loader = Open();
  const auto first = loader->Load({}).value();
  const auto second = loader->Load({}).value();
  EXPECT_NE(first->id(), second->id());
  EXPECT_EQ(first->physical_device(), 3);
  loader->Finalize();
  loader->Finalize();
  first->Unload();
  EXPECT_THAT(second->Run({.tensors = {TensorOf({1})}}, nullptr),
              StatusIs(StatusCode::kUnavailable));
  EXPECT_EQ(calls_, "initialize create load create load unload destroy unload destroy finalize");
}

TEST_F(ScriptedTest, AFailedCallUndoesThoseBeforeIt) {
  const std::pair<const char*, const char*> cases[] = {
      {"initialize", "initialize"},
      {"create", "initialize create finalize"},
      {"load", "initialize create load destroy finalize"}};
  for (const auto& [failing, expected] : cases) {
    calls_.clear();
    failing_ = failing;
    EXPECT_THAT(Open()->Load({}), StatusIs(StatusCode::kInternal, failing_ + " failed"));
    EXPECT_EQ(calls_, expected);
  }
}

TEST_F(ScriptedTest, RefusesAnotherVersionAndMissingParts) {
  signature_.struct_size = 8;
  EXPECT_THAT(Open()->Load({}), StatusIs(StatusCode::kInternal, HasSubstr("signature")));
  EXPECT_EQ(calls_, "initialize create load unload destroy finalize");
  signature_ = *exported_.get();
  responses_.pop = nullptr;
  EXPECT_THAT(Open()->Load({}), StatusIs(StatusCode::kInternal, HasSubstr("queues")));
  functions_.unload = nullptr;
  EXPECT_THAT(Loader::FromFunctions(&functions_),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("lacks")));
  functions_.version = 2;
  EXPECT_THAT(Loader::FromFunctions(&functions_),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("version 2")));
}

TEST_F(ScriptedTest, ReadsArraysOfStructsThatHaveGrown) {
  struct Later {
    LarderTensorSpec spec;
    int64_t novelty;
  } inputs[] = {{signature_.inputs[0]}, {signature_.outputs[0]}};
  for (Later& input : inputs) input.spec.struct_size = sizeof(Later);
  signature_.inputs = &inputs[0].spec;
  signature_.input_count = 2;
  EXPECT_EQ(Open()->Load({}).value()->signature().inputs.at(1).name, "y");
}

TEST_F(ScriptedTest, LoadIsToldOfTheStage) {
  on_load_ = [](const LarderLoadRequest& request) {
    EXPECT_STREQ(request.device, "npu:1");
    EXPECT_STREQ(request.options[0].value, "v");
    EXPECT_STREQ(request.input_queues[0].name, "request");
    EXPECT_STREQ(request.input_queues[0].device, "npu:1");
    EXPECT_EQ(request.output_queues[0].capacity, 5);
    EXPECT_STREQ(request.status_queue->name, "s/status");
    EXPECT_TRUE(request.follows_head);
    EXPECT_EQ(request.max_batch_rows, 7);
  };
  Loaders loaders(Open());
  const StageSpec stage = {.name = "s",
                           .model = "m",
                           .options = {{"k", "v"}},
                           .devices = {"npu:1"},
                           .settings = {.batching = {.max_rows = 7}}};
  LARDER_EXPECT_OK(Pipeline::Create({.stages = {stage}, .queue_capacity = 5}, loaders));
  EXPECT_EQ(calls_, "initialize create load unload destroy");
}

TEST_F(ScriptedTest, TensorsCrossUncopiedAndABadResponseIsFreed) {
  const auto model = Open()->Load({}).value();
  const auto numbers = std::make_shared<Numbers>(Numbers{1, 2});
  const Message request = {
      .transaction = 9, .tensors = {Tensor::Borrow(DType::kInt64, {2}, numbers->data(), numbers)}};
  EXPECT_EQ(model->Run(request, nullptr).value().tensors.at(0).data(), numbers->data());

  const auto expect_refusal = [&](const char* complaint, void (*spoil)(LarderMessage&)) {
    spoil_ = spoil;
    EXPECT_THAT(model->Run(request, nullptr),
                StatusIs(StatusCode::kInternal, HasSubstr(complaint)));
    EXPECT_EQ(numbers.use_count(), 2) << complaint;
  };
  expect_refusal("transaction 8", [](LarderMessage& m) { m.transaction = 8; });
  expect_refusal("host memory",
                 [](LarderMessage& m) { m.tensors[0]->dl_tensor.device.device_type = kDLCUDA; });
  expect_refusal("gaps", [](LarderMessage& m) { m.tensors[0]->dl_tensor.strides[0] = 2; });
  expect_refusal("aligned", [](LarderMessage& m) { m.tensors[0]->dl_tensor.byte_offset = 1; });
  expect_refusal("shape", [](LarderMessage& m) { m.tensors[0]->dl_tensor.shape[0] = -1; });
  expect_refusal("float64",
                 [](LarderMessage& m) { m.tensors[0]->dl_tensor.dtype.code = kDLFloat; });
  expect_refusal("too few", [](LarderMessage& m) {
    m.tensors[0]->deleter(std::exchange(m.tensors[0], nullptr));
  });
  expect_refusal("list", [](LarderMessage& m) { m.note_count = 1; });
  expect_refusal("a note with no name", [](LarderMessage& m) {
    static constexpr LarderNote kTwins[] = {{sizeof(LarderNote), "n", 1},
                                            {sizeof(LarderNote), "n", 2}};
    m.notes = kTwins;
    m.note_count = 2;
  });
  failing_ = "pop";
  expect_refusal("pop failed", [](LarderMessage&) {});
}

// Where a struct's first revision ended, and that no padding followed. Plug-ins that were built
// with it rely on both, so these numbers never change.
TEST(LoaderApiTest, OldFieldsStayWhereTheyWere) {
  const auto end_of = []<typename Struct, typename Field>(Field Struct::* last) {
    const Struct some = {};
    return reinterpret_cast<const char*>(&(some.*last) + 1) - reinterpret_cast<const char*>(&some);
  };
  EXPECT_EQ(end_of(&LarderError::message), 4112);
  EXPECT_EQ(end_of(&LarderTensorSpec::holds_keys), 48);
  EXPECT_EQ(end_of(&LarderBag::has_end), 24);
  EXPECT_EQ(end_of(&LarderSignature::independent_rows), 64);
  EXPECT_EQ(end_of(&LarderQueueInfo::capacity), 32);
  EXPECT_EQ(end_of(&LarderOption::value), 24);
  EXPECT_EQ(end_of(&LarderLoadRequest::max_batch_delay_us), 136);
  EXPECT_EQ(end_of(&LarderNote::value), 24);
  EXPECT_EQ(end_of(&LarderMessage::note_count), 56);
  EXPECT_EQ(end_of(&LarderRequestQueue::push), 24);
  EXPECT_EQ(end_of(&LarderResponseQueue::pop), 24);
  EXPECT_EQ(end_of(&LarderLoadedModel::responses), 32);
  EXPECT_EQ(end_of(&LarderLoader::finalize), 72);
}

TEST(ConvertTest, EveryTypeComesBack) {
  for (int number = 0; number < 32; ++number) {
    const std::optional<DType> type = DTypeFromNumber(number);
    if (!type.has_value()) continue;
    const Tensor tensor = Tensor::Allocate(*type, {2, 1}).value();
    if (type == DType::kString)
      static_cast<std::string*>(tensor.data())[1] = std::string("a\0b", 3);
    const Tensor back = ImportTensors({ExportTensor(tensor)}, nullptr).value().at(0);
    EXPECT_EQ(back.type(), *type);
    EXPECT_EQ(back.shape(), tensor.shape());
    if (type == DType::kString) {
      EXPECT_EQ(static_cast<std::string*>(back.data())[1], std::string("a\0b", 3));
    }
  }
}

}  // namespace
}  // namespace larder::sched
