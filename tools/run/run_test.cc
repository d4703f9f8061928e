// larder-run on a small generated model, with ONNX Runtime as the reference.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/reference/onnx_runtime.h"
#include "flow/reference/tolerance.h"
#include "flow/synthetic/dlrm.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr std::string_view kHeader = "name,dense,indices_0,indices_1\n";
// With empty bags and a negative id.
constexpr std::string_view kRows =
    "a,1 0 0 0 0 0 0 0 0 0 0 0 0,3 4,5\n"
    "b,0 2 0 0 0 0 0 0 0 0 0 0 0,,\n"
    "c,0 0 3 0 0 0 0 0 0 0 0 0 0,-1,6 7 7\n";

Tensor Ints(const std::vector<int64_t>& values) {
  return Tensor::Of<int64_t>({std::ssize(values)}, values);
}

Tensor Dense(int64_t rows, int64_t width = DlrmSpec::kDenseFeatures) {
  std::vector<float> values(rows * width);
  for (int64_t row = 0; row < rows; ++row) values[row * width + row] = static_cast<float>(row + 1);
  return Tensor::Of<float>({rows, width}, values);
}

// Has model.onnx, and the same three rows in in.csv and in the folder in.
class RunTest : public RunFixture {
 protected:
  RunTest() {
    CHECK_OK(WriteDlrm(spec_, folder_.PathOf("model.onnx")));
    folder_.Write("in.csv", absl::StrCat(kHeader, kRows));
    folder_.Write("in/notes.txt", "Other files do no harm.");
    SaveInputs(inputs_);
  }

  void SaveInput(const std::string& name, const Tensor& tensor) const {
    SaveNpy(folder_.PathOf("in/" + name + ".npy"), tensor);
  }
  void SaveInputs(const std::vector<Tensor>& inputs) const {
    for (size_t i = 0; i < inputs.size(); ++i) SaveInput(spec_.Inputs()[i].name, inputs[i]);
  }

  void ExpectModelRefused(const std::string& model, const std::vector<std::string>& words) const {
    ExpectFailure({model, "--input=in.csv", "--output=out.csv"}, words);
  }

  // Whole and split, on each device, with tables resident and cached.
  void ExpectInputRefused(const std::string& name, const Tensor& tensor,
                          const std::vector<std::string>& words) const {
    SaveInput(name, tensor);
    for (const char* flag :
         {"--device=cpu", "--device=sim:0", "--batch_size=1", "--device_cache=1K"}) {
      ExpectFailure({"model.onnx", "--input=in", "--output=out", flag}, words);
    }
    SaveInputs(inputs_);
  }

  // Writes sub/abcd.onnx, whose tables are in sub/abcd.onnx.data.
  void WriteExternalModel() const {
    DlrmSpec spec = spec_;
    spec.max_file_bytes = 0;
    CHECK_OK(WriteDlrm(spec, folder_.Write("sub/abcd.onnx", "")));
  }

  const DlrmSpec spec_ = {
      .bags = true, .tables = 2, .rows = 500, .width = 8, .bottom = {16}, .top = {16}};
  const std::vector<Tensor> inputs_ = {Dense(3), Ints({3, 4, -1}), Ints({0, 2, 2}),
                                       Ints({5, 6, 7, 7}), Ints({0, 1, 1})};
};

TEST_F(RunTest, MatchesTheReferenceBetweenAnyKindsOfFile) {
  const std::vector<Tensor> expected =
      OnnxRuntimeSession::Create(folder_.PathOf("model.onnx"), 1).value()->Run(inputs_).value();
  for (const char* input : {"--input=in.csv", "--input=in"}) {
    for (const char* flag : {"--batch_size=2", "--device=sim:0", "--optimize=false"}) {
      SCOPED_TRACE(absl::StrCat(input, " ", flag));
      EXPECT_EQ(Succeed({"model.onnx", input, flag, "--output=out"}).rows(), 3);
      Succeed({"model.onnx", input, flag, "--output=out.csv"});
      const Tensor scores = ReadNpy("out/click_probability.npy");
      LARDER_EXPECT_OK(CheckWithinTolerance({scores}, expected));
      EXPECT_EQ(TensorText(ReadScores("out.csv")), TensorText(scores));
    }
  }
}

TEST_F(RunTest, ScoresZeroRows) {
  folder_.Write("in.csv", kHeader);
  SaveInputs({Dense(0), Ints({}), Ints({}), Ints({}), Ints({})});
  for (const char* input : {"--input=in.csv", "--input=in"}) {
    Succeed({"model.onnx", input, "--output=out"});
    EXPECT_THAT(ReadNpy("out/click_probability.npy").shape(), ElementsAre(0, 1));
    EXPECT_EQ(Run({"model.onnx", input, "--output=-"}).out, "click_probability\n");
  }
}

TEST_F(RunTest, BindsAndKeepsColumnsInAPipe) {
  Succeed({"model.onnx", "--input=in.csv", "--output=plain.tsv", "--keep=name"});
  EXPECT_THAT(Read("plain.tsv"), StartsWith("name\tclick_probability\na\t0."));
  folder_.Write("renamed.csv", absl::StrCat("name,x,u,v\n", kRows));
  const ProcessResult result = Shell(
      "cat renamed.csv | \"$RUN\" model.onnx --input=- --output=- --keep=name --bind=dense=x "
      "--bind=indices_0=u,indices_1=v");
  EXPECT_EQ(result.out, absl::StrReplaceAll(Read("plain.tsv"), {{"\t", ","}})) << result.err;
}

TEST_F(RunTest, ScoresAFileWithoutAHeaderOnlyWithColumns) {
  Succeed({"model.onnx", "--input=in.csv", "--output=plain.csv", "--keep=name"});
  folder_.Write("bare.csv", kRows);
  ExpectFailure({"model.onnx", "--input=bare.csv", "--output=out.csv"},
                {"bare.csv: the header is missing", "--columns"});
  const std::string columns = "--columns=name,dense,indices_0..indices_1";
  Succeed({"model.onnx", "--input=bare.csv", "--output=out.csv", "--keep=name", columns});
  EXPECT_EQ(Read("out.csv"), Read("plain.csv"));
  for (const char* input : {"--input=in.csv", "--input=in"}) {
    ExpectFailure({"model.onnx", input, "--output=out.csv", columns}, {"--columns"});
  }
}

TEST_F(RunTest, PipesJsonLinesThroughToTheSameScores) {
  Succeed({"model.onnx", "--input=in.csv", "--output=plain.csv", "--keep=name"});
  folder_.Write("in.txt", R"(
      {"name":"a","dense":[1,0,0,0,0,0,0,0,0,0,0,0,0],"u":[3,4],"indices_1":[5]}
      {"name":"b","dense":[0,2,0,0,0,0,0,0,0,0,0,0,0],"u":[],"indices_1":[]}
      {"name":"c","dense":[0,0,3,0,0,0,0,0,0,0,0,0,0],"u":[-1],"indices_1":[6,7,7]})");
  const std::string pipe =
      R"(cat in.txt | "$RUN" model.onnx --input=- --output=- --keep=name --bind=indices_0=u)";
  EXPECT_EQ(Shell(pipe).out, Read("plain.csv"));
  Succeed({"model.onnx", "--input=in.csv", "--output=plain.jsonl", "--keep=name"});
  EXPECT_THAT(Read("plain.jsonl"), StartsWith(R"({"name":"a","click_probability":0.)"));
  EXPECT_EQ(Shell(pipe + " --output_format=jsonl").out, Read("plain.jsonl"));
  ExpectFailure({"model.onnx", "--input=in.csv", "--output=-", "--output_format=xml"}, {"'xml'"});
}

TEST_F(RunTest, ReportsStats) {
  const RunStats first = Succeed({"model.onnx", "--input=in", "--output=a", "--device_cache=50%"});
  EXPECT_EQ(first.compile_cache(), "miss");
  EXPECT_GT(first.load_ms(), 0);
  EXPECT_GT(first.run_ms(), 0);
  EXPECT_GT(first.peak_rss_bytes(), 1 << 20);
  ASSERT_EQ(first.tables_size(), 2);
  EXPECT_EQ(first.tables(1).name(), "tables.1.weight");
  EXPECT_EQ(first.tables(1).placement(), "cached");
  EXPECT_EQ(first.tables(1).lookups(), 4);
  EXPECT_EQ(first.tables(1).store_reads(), 3);
  EXPECT_EQ(first.tables(1).hit_rate(), first.tables(1).device_hits() / 4.0);
  EXPECT_EQ(first.hit_rate(),
            (first.tables(0).device_hits() + first.tables(1).device_hits()) / 7.0);

  EXPECT_EQ(
      Succeed({"model.onnx", "--input=in", "--output=b", "--device_cache=25%"}).compile_cache(),
      "hit");
  EXPECT_THAT(Run({"model.onnx", "--input=in", "--output=c", "--cache_dir=off", "--stats=-"}).out,
              AllOf(HasSubstr(R"("compile_cache": "off")"), HasSubstr(R"("fallback_ops": [])"),
                    HasSubstr(R"("rows": 500)"), HasSubstr(R"("placement": "resident")"),
                    HasSubstr(R"("writebacks": 0)"), HasSubstr(R"("hit_rate": 1)")));
  EXPECT_THAT(Run({"model.onnx", "--input=in", "--output=d", "--nooptimize", "--explain_miss"}).err,
              StartsWith("larder-run: compile cache miss: "));
}

TEST_F(RunTest, TakesRelativePathsUnderBazelRun) {
  folder_.Write("larder-run.runfiles/larder/file", "");
  const ProcessResult result = Shell(
      "export BUILD_WORKING_DIRECTORY=\"$PWD\"; cd larder-run.runfiles/larder && "
      "\"$RUN\" model.onnx --input=in.csv --output=out.csv");
  ASSERT_EQ(result.exit_status, 0) << result.err;
  EXPECT_THAT(ReadScores("out.csv").shape(), ElementsAre(3, 1));
}

TEST_F(RunTest, HelpShowsItsOwnFlagsAndAnExample) {
  const ProcessResult result = Run({"--help"});
  EXPECT_EQ(result.exit_status, 0);
  EXPECT_THAT(result.out, AllOf(HasSubstr("Example:"), HasSubstr("--bind"),
                                HasSubstr("--device_cache=auto"), Not(HasSubstr("flagfile"))));
}

TEST_F(RunTest, RefusesBadFlags) {
  ExpectFailure({"model.onnx", "--input=in"}, {"--output"});
  ExpectFailure({"model.onnx", "--input=in", "--output=a", "--output=b"},
                {"--output takes one value, but got 'a' and 'b'"});
  for (const std::string flag :
       {"--device_cache=lots", "--threads=-1", "--batch_size=0", "--bind=x", "--what=1"}) {
    ExpectFailure({"model.onnx", "--input=in.csv", "--output=out", flag},
                  {flag.substr(2, flag.find('=') - 2)});
  }
  ExpectFailure({"model.onnx", "--input=in", "--output=out", "--device=tpu"}, {"tpu", "sim"});
}

TEST_F(RunTest, RefusesAMissingTruncatedOrForeignModel) {
  ExpectModelRefused("absent.onnx", {"absent.onnx", "No such file"});
  ExpectModelRefused("in.csv", {"in.csv", "ONNX"});
  const std::string model = Read("model.onnx");
  for (const size_t size : {size_t{0}, size_t{100}, model.size() / 2, model.size() - 1}) {
    folder_.Write("cut.onnx", model.substr(0, size));
    ExpectModelRefused("cut.onnx", {"cut.onnx"});
  }
}

TEST_F(RunTest, RefusesMissingOrShortExternalData) {
  WriteExternalModel();
  Succeed({"sub/abcd.onnx", "--input=in", "--output=good"});
  const std::string data = Read("sub/abcd.onnx.data");
  folder_.Write("sub/abcd.onnx.data", data.substr(0, data.size() - 1));
  ExpectModelRefused("sub/abcd.onnx", {"abcd.onnx.data"});
  folder_.Write("alone.onnx", Read("sub/abcd.onnx"));
  ExpectModelRefused("alone.onnx", {"abcd.onnx.data", "No such file"});
}

TEST_F(RunTest, RefusesExternalDataOutsideTheModelsFolder) {
  WriteExternalModel();
  folder_.Write("m.onnx.data", Read("sub/abcd.onnx.data"));
  folder_.Write("sub/abcd.onnx",
                absl::StrReplaceAll(Read("sub/abcd.onnx"), {{"abcd.onnx.data", "../m.onnx.data"}}));
  ExpectModelRefused("sub/abcd.onnx", {"../m.onnx.data", "folder"});
}

TEST_F(RunTest, ListsAllUnsupportedOperators) {
  folder_.Write("odd.onnx", absl::StrReplaceAll(Read("model.onnx"),
                                                {{"Relu", "Frob"}, {"Sigmoid", "Twiddle"}}));
  ExpectModelRefused("odd.onnx", {"odd.onnx", "Frob", "Twiddle"});
}

TEST_F(RunTest, RefusesAMissingInput) {
  ExpectFailure({"model.onnx", "--input=absent", "--output=out"}, {"absent", "No such file"});
  folder_.Write("short.csv", "dense,indices_0\n");
  ExpectFailure({"model.onnx", "--input=short.csv", "--output=out"}, {"short.csv", "indices_1"});
  ASSERT_EQ(Shell("rm in/offsets_1.npy").exit_status, 0);
  ExpectFailure({"model.onnx", "--input=in", "--output=out"}, {"in/offsets_1.npy", "missing"});
}

TEST_F(RunTest, RefusesAWrongShapeTypeOrBatchSize) {
  ExpectInputRefused("dense", Dense(3, 12), {"dense", "12", "13"});
  ExpectInputRefused("dense", Tensor::Of<float>({3}, {1, 2, 3}), {"dense", "[3]"});
  ExpectInputRefused("indices_0", Tensor::Of<float>({3}, {1, 2.5, 3}),
                     {"indices_0", "2.5", "int64"});
  ExpectInputRefused("offsets_1", Ints({0, 1}), {"offsets_1", "2", "3"});
}

TEST_F(RunTest, RefusesAnIdOutOfRange) {
  ExpectInputRefused("indices_1", Ints({5, 6, 500, 7}), {"tables.1.weight", "id 500", "row 2"});
  ExpectInputRefused("indices_0", Ints({3, -501, 4}), {"tables.0.weight", "id -501", "row 0"});
}

TEST_F(RunTest, RefusesOffsetsThatDecreaseOrOverrun) {
  ExpectInputRefused("offsets_0", Ints({0, 2, 1}), {"offsets_0", "decrease", "row 2"});
  ExpectInputRefused("offsets_0", Ints({0, 2, 4}), {"offsets_0", "overruns", "row 2"});
  ExpectInputRefused("offsets_0", Ints({-1, 2, 2}), {"offsets_0", "negative", "row 0"});
}

TEST_F(RunTest, NamesTheLineOfABadIdAndKeepsTheOldOutput) {
  folder_.Write("in.csv",
                absl::StrCat(kHeader, kRows, "\nd,0 0 0 0 0 0 0 0 0 0 0 0 0,1,999\n", kRows));
  folder_.Write("out.csv", "old");
  folder_.Write("out/click_probability.npy", "old");
  for (const char* output : {"--output=out.csv", "--output=out"}) {
    ExpectFailure({"model.onnx", "--input=in.csv", output, "--batch_size=2", "--stats=stats.json"},
                  {"in.csv: line 6: ", "tables.1.weight", "id 999", "row 3"});
  }
  EXPECT_EQ(Read("out.csv") + Read("out/click_probability.npy"), "oldold");
}

TEST_F(RunTest, OverwritesNeitherInputNorModel) {
  WriteExternalModel();
  ASSERT_EQ(Shell("ln -s in.csv link.csv").exit_status, 0);
  folder_.Write("sub/larder.txtpb", "# No settings.\n");
  for (const std::string file : {"./in.csv", "link.csv", "sub/abcd.onnx.data"}) {
    ExpectFailure({"sub/abcd.onnx", "--input=in.csv", "--output=" + file}, {"would overwrite"});
  }
  for (const char* flag : {"--stats=sub/abcd.onnx", "--stats=sub/larder.txtpb"}) {
    ExpectFailure({"sub/abcd.onnx", "--input=in.csv", "--output=out.csv", flag},
                  {"would overwrite"});
  }
  ExpectFailure({"model.onnx", "--input=in", "--output=in/dense.npy"}, {"would overwrite"});
  ExpectFailure({"model.onnx", "--input=in", "--output=x.csv", "--stats=./x.csv"},
                {"written twice"});
}

TEST_F(RunTest, ReportsAFailedWriteAndLeavesNoFile) {
  std::string text(kHeader);
  for (int i = 0; i < 500; ++i) text += kRows;
  folder_.Write("in.csv", text);
  const std::vector<std::string> before = folder_.List();
  for (const std::string output : {"out.csv", "out"}) {
    const ProcessResult result = Shell(
        "ulimit -f 2; exec \"$RUN\" model.onnx --cache_dir=off --input=in.csv --output=" + output);
    EXPECT_EQ(result.exit_status, 1);
    EXPECT_THAT(result.err, AllOf(StartsWith("larder-run: " + output), HasSubstr("cannot write")));
  }
  EXPECT_EQ(folder_.List(), before);
}

}  // namespace
}  // namespace larder
