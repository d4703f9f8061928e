// Damaged files, and every place where a tensor's bytes may lie.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "flow/graph/onnx/messages.h"
#include "flow/graph/onnx/reader_fixture.h"

namespace larder::graph {
namespace {

namespace fs = std::filesystem;
using enum absl::StatusCode;
using ::testing::ElementsAre;

constexpr std::string_view kCopiesW = "g () => (float[N] y) { y = Identity(w) }";
// Enough floats that the reader leaves them in the file.
constexpr int kMany = 300;

std::vector<float> Ramp(int count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

Tensor RampTensor(int count) { return Tensor::Of<float>({count}, Ramp(count)); }

// kCopiesW with a raw `w`, which `edit` then changes.
std::string ModelWith(int count, const std::function<void(onnx::TensorProto&)>& edit) {
  onnx::ModelProto model;
  CHECK(model.ParseFromString(SerializeModel(kCopiesW, {{"w", RampTensor(count)}})));
  edit(*model.mutable_graph()->mutable_initializer(0));
  return model.SerializeAsString();
}

void SetExternal(const std::map<std::string, std::string>& entries, onnx::TensorProto& tensor) {
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : entries) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

std::string BytesOf(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

using ModelFileTest = ReaderFixture;

TEST_F(ModelFileTest, RefusesWhatIsNoFile) {
  EXPECT_THAT(ReadModel(folder_.PathOf("none.onnx")).status(), Refuses(kNotFound, "none.onnx"));
  fs::create_directory(folder_.PathOf("folder.onnx"));
  EXPECT_THAT(ReadModel(folder_.PathOf("folder.onnx")).status(),
              Refuses(kInvalidArgument, "folder.onnx"));
}

TEST_F(ModelFileTest, SaysWhatAFileIsInstead) {
  const std::map<std::string, std::string> causes = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"PK\x03\x04 archive/data.pkl", "PyTorch checkpoint"},
      {"\x1f\x8b\x08", "gzip"},
      {"ir_version: 8\n", "text format"},
      {"user,item\n1,2\n", "not an ONNX model"},
      {std::string(4096, '\0'), "not an ONNX model"},
      {"\x08\x07\x12\x03not", "not an ONNX model"},
  };
  for (const auto& [bytes, cause] : causes) {
    EXPECT_THAT(ReadBytes(bytes).status(), Refuses(kInvalidArgument, cause));
  }
}

TEST_F(ModelFileTest, RefusesAFileTruncatedAtAnyLength) {
  const std::string bytes =
      SerializeModel("g () => (float[N] y) { y = Add(large, small) }",
                     {{"large", RampTensor(kMany)}, {"small", RampTensor(1)}});
  LARDER_ASSERT_OK(ReadBytes(bytes));
  const std::string path = folder_.PathOf("model.onnx");
  for (size_t size = bytes.size() - 1; size > 0; --size) {
    fs::resize_file(path, size);
    const absl::Status status = ReadModel(path).status();
    ASSERT_TRUE(absl::IsDataLoss(status) || absl::IsInvalidArgument(status)) << size;
    ASSERT_THAT(status.message(), ::testing::HasSubstr("truncated")) << size;
  }
}

TEST_F(ModelFileTest, ReadsRawDataWhetherOrNotItStaysInTheFile) {
  for (const int count : {0, 1, 250, 255, 256, 257, 10'000}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model,
                                ReadText(kCopiesW, {{"w", RampTensor(count)}}));
    EXPECT_EQ(ValuesOf<float>(model, "w"), Ramp(count));
    EXPECT_THAT(model.weights.at("w").shape, ElementsAre(count));
    EXPECT_EQ(model.weights.at("w").file != nullptr, count >= 256) << count;
  }
}

TEST_F(ModelFileTest, ReadsTypedFields) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadText(R"(
      g () => (float[N] y)
      <float[2] f32 = {1.5, -2}, double[1] f64 = {0.25}, int64[2] i64 = {-1, 5000000000},
       int32[1] i32 = {-7}, int16[2] i16 = {-3, 4}, int8[2] i8 = {-128, 127}, uint8[1] u8 = {255},
       uint32[2] u32 = {4000000000, 1}, uint64[1] u64 = {9}, bool[2] b = {0, 1},
       float16[1] f16 = {15360}>
      { y = Use(f32, f64, i64, i32, i16, i8, u8, u32, u64, b, f16) })"));
  EXPECT_EQ(ValuesOf<float>(model, "f32"), (std::vector{1.5F, -2.0F}));
  EXPECT_EQ(ValuesOf<double>(model, "f64"), std::vector{0.25});
  EXPECT_EQ(ValuesOf<int64_t>(model, "i64"), (std::vector<int64_t>{-1, 5'000'000'000}));
  EXPECT_EQ(ValuesOf<int32_t>(model, "i32"), std::vector{-7});
  EXPECT_EQ(ValuesOf<int16_t>(model, "i16"), (std::vector<int16_t>{-3, 4}));
  EXPECT_EQ(ValuesOf<int8_t>(model, "i8"), (std::vector<int8_t>{-128, 127}));
  EXPECT_EQ(ValuesOf<uint8_t>(model, "u8"), std::vector<uint8_t>{255});
  EXPECT_EQ(ValuesOf<uint32_t>(model, "u32"), (std::vector<uint32_t>{4'000'000'000, 1}));
  EXPECT_EQ(ValuesOf<int64_t>(model, "u64"), std::vector<int64_t>{9});
  EXPECT_EQ(ValuesOf<uint8_t>(model, "b"), (std::vector<uint8_t>{0, 1}));
  EXPECT_EQ(ValuesOf<int16_t>(model, "f16"), std::vector<int16_t>{15360});
  EXPECT_EQ(model.weights.at("f16").type, DType::kFloat16);
}

TEST_F(ModelFileTest, LeavesALargeTypedFieldInTheFile) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadBytes(ModelWith(kMany, [](auto& w) {
                                w.clear_raw_data();
                                for (const float value : Ramp(kMany)) w.add_float_data(value);
                              })));
  EXPECT_NE(model.weights.at("w").file, nullptr);
  EXPECT_EQ(ValuesOf<float>(model, "w"), Ramp(kMany));
}

// As after `onnx.save(onnx.load(path))` of a model with external data.
TEST_F(ModelFileTest, ReadsRawDataWhoseDefaultLocationIsSpelledOut) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadBytes(ModelWith(kMany, [](auto& w) {
                                w.set_data_location(onnx::TensorProto::DEFAULT);
                              })));
  EXPECT_EQ(ValuesOf<float>(model, "w"), Ramp(kMany));
}

TEST_F(ModelFileTest, MakesEveryBoolZeroOrOne) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadBytes(ModelWith(3, [](auto& w) {
                                w.set_data_type(onnx::TensorProto::BOOL);
                                w.set_raw_data(std::string("\0\1\xff", 3));
                              })));
  EXPECT_EQ(ValuesOf<uint8_t>(model, "w"), (std::vector<uint8_t>{0, 1, 1}));
}

TEST_F(ModelFileTest, RefusesATensorThatIsNotWhatItClaims) {
  for (const int count : {2, kMany}) {
    const auto with_size = [&](int64_t size) {
      return ReadBytes(ModelWith(count, [&](auto& w) { w.set_dims(0, size); })).status();
    };
    EXPECT_THAT(with_size(count + 1), Refuses(kDataLoss, "weight 'w': it has"));
    EXPECT_THAT(with_size(count - 1), Refuses(kDataLoss, "weight 'w': it has"));
    EXPECT_THAT(with_size(-1), Refuses(kInvalidArgument, "negative"));
    EXPECT_THAT(with_size(int64_t{1} << 62), Refuses(kInvalidArgument, "too large"));
  }
}

using OtherWeightTest = ReaderFixture;

TEST_F(OtherWeightTest, KeepsWeightsOfTypesThatLarderLacks) {
  for (const int count : {2, 2000}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadBytes(ModelWith(count, [](auto& w) {
                                  w.set_data_type(onnx::TensorProto::COMPLEX64);
                                })));
    EXPECT_TRUE(model.weights.empty());
    ASSERT_EQ(model.other_weights.size(), 1);
    const OtherWeight& weight = model.other_weights.begin()->second;
    EXPECT_EQ(weight.element_type, onnx::TensorProto::COMPLEX64);
    // A large one stays in the file.
    EXPECT_EQ(weight.bytes.has_value(), count > 2);
  }
}

class LargeFileTest : public ReaderFixture {
 protected:
  static constexpr int64_t kHoleBytes = int64_t{5} << 30;

  static std::string Header(int field, uint64_t length) {
    std::string bytes(1, static_cast<char>(field << 3 | 2));
    for (; length >= 0x80; length >>= 7) bytes.push_back(static_cast<char>(length | 0x80));
    return bytes + static_cast<char>(length);
  }

  // Protobuf cannot write such a file. A second graph field, which merges with the other, holds
  // `table`, whose data is a hole but for the last float.
  std::string WriteSparseModel() const {
    onnx::TensorProto table;
    table.set_name("table");
    table.set_data_type(onnx::TensorProto::FLOAT);
    table.add_dims(kHoleBytes / 256);
    table.add_dims(64);
    std::string head =
        table.SerializeAsString() + Header(onnx::TensorProto::kRawDataFieldNumber, kHoleBytes);
    head = Header(onnx::GraphProto::kInitializerFieldNumber, head.size() + kHoleBytes) + head;
    head = Header(onnx::ModelProto::kGraphFieldNumber, head.size() + kHoleBytes) + head;

    std::string path = folder_.PathOf("model.onnx");
    std::ofstream file(path, std::ios::binary);
    file << head;
    file.seekp(kHoleBytes - sizeof(float), std::ios::cur);
    file << BytesOf({42})
         << SerializeModel("g () => (float[N] y) { y = Use(table, w) }",
                           {{"w", RampTensor(kMany)}});
    CHECK(file.flush());
    return path;
  }
};

TEST_F(LargeFileTest, FindsTensorsBeyondFourGiB) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadModel(WriteSparseModel()));
  const Weight& table = model.weights.at("table");
  EXPECT_EQ(table.size, kHoleBytes);
  float last = 0;
  LARDER_ASSERT_OK(table.file->ReadAt(table.offset + kHoleBytes - sizeof last, sizeof last, &last));
  EXPECT_EQ(last, 42);
  EXPECT_GT(model.weights.at("w").offset, kHoleBytes);
  EXPECT_EQ(ValuesOf<float>(model, "w"), Ramp(kMany));
}

TEST_F(LargeFileTest, RefusesToLoadAsMuchOfAnythingElse) {
  const std::string head = Header(onnx::ModelProto::kDocStringFieldNumber, kHoleBytes);
  const std::string path = folder_.Write("model.onnx", head);
  fs::resize_file(path, head.size() + kHoleBytes);
  EXPECT_THAT(ReadModel(path).status(), Refuses(kResourceExhausted, "512 MiB"));
}

class ExternalDataTest : public ReaderFixture {
 protected:
  // Reads "model/model.onnx", whose `w` has two floats.
  absl::StatusOr<OnnxModel> ReadWith(const std::map<std::string, std::string>& entries) const {
    return ReadModel(folder_.Write("model/model.onnx", ModelWith(2, [&](auto& w) {
                                     w.clear_raw_data();
                                     SetExternal(entries, w);
                                   })));
  }

  const std::string inside_ = folder_.Write("model/parts/data", BytesOf({1, 2, 3}));
  // Its folder's name begins like the model's.
  const std::string outside_ = folder_.Write("model2/data", BytesOf({7, 8, 9}));
};

TEST_F(ExternalDataTest, OpensASharedFileOnce) {
  LARDER_ASSERT_OK_AND_ASSIGN(
      const OnnxModel model,
      ReadModel(WriteModel(folder_.path(), "g () => (float[N] y) { y = Add(a, b) }",
                           {{"a", RampTensor(2)}, {"b", RampTensor(kMany)}},
                           {.external_data = true})));
  EXPECT_EQ(ValuesOf<float>(model, "a"), Ramp(2));
  EXPECT_EQ(ValuesOf<float>(model, "b"), Ramp(kMany));
  ASSERT_EQ(model.files.size(), 2);
  EXPECT_EQ(model.files[1]->path(), folder_.PathOf("model.onnx.data"));
}

TEST_F(ExternalDataTest, AcceptsAnyPathThatStaysInside) {
  fs::create_symlink("parts/data", folder_.PathOf("model/link"));
  for (const char* location : {"parts/data", "./parts//data", "parts/../parts/data", "link"}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadWith({{"location", location}}));
    EXPECT_EQ(ValuesOf<float>(model, "w"), Ramp(2)) << location;
  }
}

TEST_F(ExternalDataTest, ChecksTheChecksumOfTheFileOrOfTheWeight) {
  const auto read = [&](const char* checksum) {
    return ReadWith({{"location", "parts/data"}, {"checksum", checksum}}).status();
  };
  LARDER_EXPECT_OK(read("d0951239f8a84d20d0b5ef1003165ee3b2c34eb5"));
  LARDER_EXPECT_OK(read("7F6E1D7DE3AB2D47658382FC453EA1E6B73E05B1"));
  EXPECT_THAT(read("bbe2e4e758a9a4107315424f29f17b9058be8fcc"),
              Refuses(kDataLoss, "has the checksum d0951239"));
}

TEST_F(ExternalDataTest, RefusesAnyPathThatLeaves) {
  fs::create_symlink(outside_, folder_.PathOf("model/link"));
  fs::create_directory_symlink("../model2", folder_.PathOf("model/linked_folder"));
  for (const std::string& location : std::vector<std::string>{
           "../model2/data", "parts/../../model2/data", "../missing", outside_, inside_, "link",
           "linked_folder/data", "linked_folder/../model2/data"}) {
    EXPECT_THAT(ReadWith({{"location", location}}).status(),
                Refuses(kInvalidArgument, "'" + location + "' leaves the model's folder"));
  }
}

// Download caches link each file of a model into one folder of blobs.
TEST_F(ExternalDataTest, FollowsALinkToWhereTheModelItselfLeads) {
  LARDER_ASSERT_OK(ReadWith({{"location", "parts/data"}}));
  fs::create_directory(folder_.PathOf("snapshot"));
  fs::create_symlink("../model/model.onnx", folder_.PathOf("snapshot/model.onnx"));
  fs::create_directory_symlink("../model/parts", folder_.PathOf("snapshot/parts"));
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model,
                              ReadModel(folder_.PathOf("snapshot/model.onnx")));
  EXPECT_EQ(ValuesOf<float>(model, "w"), Ramp(2));
}

TEST_F(ExternalDataTest, IsFoundBesideTheTargetOfALinkUnlessTheLinkHasOtherData) {
  LARDER_ASSERT_OK(ReadWith({{"location", "parts/data"}}));
  fs::create_symlink("model/model.onnx", folder_.PathOf("current.onnx"));
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadModel(folder_.PathOf("current.onnx")));
  EXPECT_EQ(ValuesOf<float>(model, "w"), Ramp(2));
  folder_.Write("parts/data", BytesOf({7, 8, 9}));
  EXPECT_THAT(ReadModel(folder_.PathOf("current.onnx")).status(),
              Refuses(kFailedPrecondition, "beside a link and beside its target"));
}

TEST_F(ExternalDataTest, RefusesDataThatIsMissingOrShort) {
  EXPECT_THAT(ReadWith({{"location", "gone"}}).status(), Refuses(kNotFound, "model/gone"));
  EXPECT_THAT(ReadWith({{"location", "parts"}}).status(), Refuses(kInvalidArgument, "model/parts"));
  EXPECT_THAT(ReadWith({}).status(), Refuses(kInvalidArgument, "no valid location"));
  const auto with = [&](const std::string& key, const std::string& value) {
    return ReadWith({{"location", "parts/data"}, {key, value}}).status();
  };
  LARDER_EXPECT_OK(with("offset", "4"));
  EXPECT_THAT(with("offset", "5"), Refuses(kDataLoss, "too short"));
  EXPECT_THAT(with("offset", "9223372036854775807"), Refuses(kDataLoss, "too short"));
  EXPECT_THAT(with("offset", "-4"), Refuses(kInvalidArgument, "offset '-4'"));
  EXPECT_THAT(with("length", "many"), Refuses(kInvalidArgument, "length 'many'"));
  EXPECT_THAT(with("length", "12"), Refuses(kDataLoss, "it has 12 bytes"));
}

TEST_F(ExternalDataTest, OutranksRawDataThatWasLeftBehind) {
  for (const int count : {2, kMany}) {
    const std::vector<float> sevens(count, 7);
    folder_.Write("data", BytesOf(sevens));
    LARDER_ASSERT_OK_AND_ASSIGN(
        const OnnxModel model,
        ReadBytes(ModelWith(count, [](auto& w) { SetExternal({{"location", "data"}}, w); })));
    EXPECT_EQ(ValuesOf<float>(model, "w"), sevens);
  }
}

TEST_F(ExternalDataTest, ReportsAFileThatShrinksAfterLoading) {
  LARDER_ASSERT_OK_AND_ASSIGN(const OnnxModel model, ReadWith({{"location", "parts/data"}}));
  fs::resize_file(inside_, 7);
  std::vector<float> values(2);
  EXPECT_EQ(model.weights.at("w").Read(values.data()).code(), kDataLoss);
}

}  // namespace
}  // namespace larder::graph
