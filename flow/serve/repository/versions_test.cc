// Which version a repository serves: pins, rollbacks and Triton's version policies.

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/file_faults.h"
#include "base/path.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/serve/repository/repository.h"
#include "flow/serve/repository/version_chooser.h"
#include "flow/serve/testing/models.h"
#include "flow/testing/link.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::serve {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using enum absl::StatusCode;

constexpr char kPin[] = "m/pinned_version.json";

std::string TestData(const std::string& name) {
  return ReadFile("flow/serve/repository/testdata/" + name).value();
}

class VersionsTest : public ::testing::Test {
 protected:
  void Add(const std::vector<int>& versions) const {
    for (const int version : versions) WriteLookupModel(folder_, "m", version);
  }

  void Remove(const std::string& name) const { std::filesystem::remove_all(folder_.PathOf(name)); }

  void SetPolicy(std::string_view policy) const {
    folder_.Write("m/config.pbtxt", absl::StrCat(TestData("config.pbtxt"), policy));
  }

  // The version whose rows the model answers with.
  static absl::StatusOr<int> Serving(const Repository& repository) {
    LARDER_ASSIGN_OR_RETURN(const ModelHandle model, repository.Find("m"));
    LARDER_ASSIGN_OR_RETURN(const auto outputs, model->service->Run({LookupInputs(0)[0].tensor}));
    return static_cast<int>(outputs[0].values<float>()[0]);
  }

  absl::StatusOr<int> Load(const std::string& version = "") {
    LARDER_RETURN_IF_ERROR(repository_.Load("m", version));
    return Serving(repository_);
  }

  // What another server on the same folder starts with.
  absl::StatusOr<int> Restarted() const {
    Repository later(ModelFiles::InFolder(folder_.path()), *host_, {});
    LARDER_RETURN_IF_ERROR(later.LoadAll());
    return Serving(later);
  }

  static auto Refused(const std::string& cause) {
    return StatusIs(kInvalidArgument, HasSubstr(cause));
  }

  const TempFolder folder_;
  const std::unique_ptr<ServiceHost> host_ = NewTestHost();
  std::vector<std::string> log_;
  Repository repository_{ModelFiles::InFolder(folder_.path()),
                         *host_,
                         {[this](std::string_view line) { log_.emplace_back(line); }}};
};

TEST_F(VersionsTest, APlainLoadMovesOnOnlyPastWhatWasRolledBack) {
  Add({1, 2, 10});
  EXPECT_THAT(Load(), IsOkAndHolds(10));
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  EXPECT_THAT(ReadFile(folder_.PathOf(kPin)), IsOkAndHolds(TestData("pin_format_2.json")));
  EXPECT_THAT(Load(), IsOkAndHolds(1));
  EXPECT_THAT(log_.back(), HasSubstr("version 1 is in service, and pinned"));
  LARDER_ASSERT_OK(repository_.Unload("m"));
  Add({3});
  EXPECT_THAT(Load(), IsOkAndHolds(1));

  folder_.Write("m/11/model.onnx", "not a model");
  EXPECT_THAT(Load(), Refused("version 11 is not loaded"));
  LARDER_ASSERT_OK(repository_.Reload("m", "1"));
  Add({11});
  EXPECT_THAT(Restarted(), IsOkAndHolds(1));
  EXPECT_THAT(Load(), IsOkAndHolds(11));
  Add({12});
  EXPECT_THAT(Restarted(), IsOkAndHolds(12));
}

TEST_F(VersionsTest, ALoadErasesNoRollbackThatAnotherServerMadeMeanwhile) {
  Add({1, 2});
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  Add({3});
  const ModelFiles files = ModelFiles::InFolder(folder_.path());
  VersionChooser slow(files);
  LARDER_ASSERT_OK_AND_ASSIGN(const VersionChooser::Choice choice,
                              slow.ChooseForLoad("m", "", {"1"}));
  EXPECT_THAT(Load(), IsOkAndHolds(3));
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  EXPECT_THAT(slow.SavePin("m", choice), StatusIs(kAborted, HasSubstr("another server")));
  EXPECT_THAT(Restarted(), IsOkAndHolds(1));
}

TEST_F(VersionsTest, WhatWasRolledBackIsNoFallbackOnceThePinHasEnded) {
  Add({1, 2});
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  Add({3});
  EXPECT_THAT(Load(), IsOkAndHolds(3));
  Remove("m/3/model.onnx");
  EXPECT_THAT(Restarted(), IsOkAndHolds(1));
  Remove("m/3");
  EXPECT_THAT(Load(), IsOkAndHolds(1));
  Remove("m/1");
  EXPECT_THAT(Load(), Refused("was rolled back"));
  EXPECT_THAT(Restarted(), Refused("was rolled back"));
}

TEST_F(VersionsTest, NamingAVersionBringsItBack) {
  Add({1, 2});
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  EXPECT_THAT(Load("2"), IsOkAndHolds(2));
  EXPECT_THAT(Load(), IsOkAndHolds(2));
  Add({3});
  EXPECT_THAT(Load(), IsOkAndHolds(3));
  EXPECT_FALSE(Exists(folder_.PathOf(kPin)));
}

TEST_F(VersionsTest, RepeatingAPinRollsNothingBack) {
  Add({1, 2});
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  Add({3});
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  EXPECT_THAT(Load(), IsOkAndHolds(3));
}

TEST_F(VersionsTest, AVersionThatLeftTheDiskInServiceIsRolledBackToo) {
  Add({1, 2});
  EXPECT_THAT(Load(), IsOkAndHolds(2));
  Remove("m/2");
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  Add({2});
  EXPECT_THAT(Load(), IsOkAndHolds(1));
}

TEST_F(VersionsTest, APlainLoadFollowsThePinOfAnotherServer) {
  Add({1, 2, 10});
  EXPECT_THAT(Load(), IsOkAndHolds(10));
  folder_.Write(kPin, TestData("pin_format_2.json"));
  EXPECT_THAT(Load(), IsOkAndHolds(1));
}

TEST_F(VersionsTest, EachFormatOfThePinHoldsAfterARestart) {
  for (const char* const golden : {"pin_format_1.json", "pin_format_2.json"}) {
    SCOPED_TRACE(golden);
    Remove("m");
    Add({1, 2, 10});
    folder_.Write(kPin, TestData(golden));
    Repository later(ModelFiles::InFolder(folder_.path()), *host_, {});
    LARDER_ASSERT_OK(later.LoadAll());
    EXPECT_THAT(Serving(later), IsOkAndHolds(1));
    LARDER_ASSERT_OK(later.Load("m"));
    EXPECT_THAT(Serving(later), IsOkAndHolds(1));
    EXPECT_THAT(ReadFile(folder_.PathOf(kPin)), IsOkAndHolds(TestData(golden)));
    Add({11});
    LARDER_ASSERT_OK(later.Load("m"));
    EXPECT_THAT(Serving(later), IsOkAndHolds(11));
    Remove("m/11");
    EXPECT_THAT(Restarted(), IsOkAndHolds(1));
  }
}

TEST_F(VersionsTest, APinThatCannotBeFollowedServesNothingUntilAVersionIsNamed) {
  Add({1, 5});
  folder_.Write("m/3/model.onnx", "not a model");
  for (const auto& [pin, complaint] :
       {std::pair(R"({"format": 1, "version": "3"})", "version 3 is not loaded"),
        {R"({"format": 1, "version": "4"})", "which is gone"},
        {R"({"format": 1, "version": "../m/1"})", "is not like"},
        {R"({"format": 1})", "is not like"},
        {R"({"format": 2, "version": "1"})", "is not like"},
        {R"({"format": 2, "rolled_back": ["05"]})", "is not like"},
        {R"({"format": 3, "version": "1", "rolled_back": []})", "is not like"},
        {"", "is not like"}}) {
    folder_.Write(kPin, pin);
    EXPECT_THAT(Restarted(), Refused(complaint)) << pin;
    EXPECT_THAT(Load(), Refused(complaint)) << pin;
  }
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  EXPECT_THAT(Restarted(), IsOkAndHolds(1));
}

TEST_F(VersionsTest, ARollbackThatCannotBeSavedTakesEffectAndSaysSo) {
  Add({1, 2});
  EXPECT_THAT(Load(), IsOkAndHolds(2));
  bool is_read_only = true;
  const ScopedFileFaults faults([&](FileOperation operation, std::string_view path) {
    const bool is_refused = is_read_only && operation == FileOperation::kWrite &&
                            path.find("pinned_version") != std::string_view::npos;
    return is_refused ? EROFS : 0;
  });
  // A restart would serve this version anyway.
  EXPECT_THAT(Load("2"), IsOkAndHolds(2));
  EXPECT_THAT(log_, Contains(HasSubstr("warning")));

  EXPECT_THAT(Load("1"), Refused("version 1 is in service, but only until a restart"));
  EXPECT_THAT(Serving(repository_), IsOkAndHolds(1));
  EXPECT_THAT(Load(), IsOkAndHolds(1));
  Add({3});
  EXPECT_THAT(Load(), IsOkAndHolds(3));
  Remove("m/3");
  EXPECT_THAT(Load(), IsOkAndHolds(1));

  is_read_only = false;
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  EXPECT_THAT(Restarted(), IsOkAndHolds(1));
}

TEST_F(VersionsTest, ServesTheHighestVersionThatTritonsPolicyAllows) {
  Add({1, 2, 10});
  for (const auto& [policy, version] :
       {std::pair("", 10),
        {"version_policy: { all: {} }", 10},
        {"version_policy { latest { num_versions: 2 } }", 10},
        {"version_policy { latest {} }", 10},
        {"version_policy: { specific: { versions: [1] } }", 1},
        {"version_policy: { specific: { versions: [ 2, 1, 7 ] } }", 2},
        {"version_policy {\r\n specific < versions: 1 # Not 10.\r\n versions: 2 > }", 2}}) {
    SetPolicy(policy);
    EXPECT_THAT(Restarted(), IsOkAndHolds(version)) << policy;
    EXPECT_THAT(Load(), IsOkAndHolds(version)) << policy;
  }
}

TEST_F(VersionsTest, AnExcludedVersionIsNeitherAFallbackNorPinned) {
  Add({1, 2});
  folder_.Write("m/3/model.onnx", "not a model");
  SetPolicy("version_policy { latest { num_versions: 1 } }");
  EXPECT_THAT(Restarted(), Refused("version 3 is not loaded"));
  SetPolicy("version_policy { latest { num_versions: 2 } }");
  EXPECT_THAT(Restarted(), IsOkAndHolds(2));
  EXPECT_THAT(Load("1"), Refused("config.pbtxt: its version_policy excludes version 1"));
  EXPECT_THAT(Load("2"), IsOkAndHolds(2));

  SetPolicy("version_policy { specific { versions: 1 } }");
  EXPECT_THAT(Restarted(), Refused("pins version 2, which the version_policy in"));
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  Remove(kPin);
  SetPolicy("version_policy { specific { versions: 7 } }");
  EXPECT_THAT(Restarted(), Refused("excludes every version"));
}

TEST_F(VersionsTest, APinHoldsWhenNewerVersionsPushItOutOfTheLatest) {
  Add({1, 2});
  SetPolicy("version_policy { latest { num_versions: 2 } }");
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  SetPolicy("version_policy { latest { num_versions: 1 } }");
  EXPECT_THAT(Load(), IsOkAndHolds(1));
  Add({3});
  EXPECT_THAT(Restarted(), IsOkAndHolds(1));
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  EXPECT_THAT(Load(), IsOkAndHolds(3));
  EXPECT_THAT(Restarted(), IsOkAndHolds(3));
}

TEST_F(VersionsTest, TheAdviceForALostPinNeedsNoServerAndKeepsTheRollbacks) {
  Add({1, 2, 3});
  EXPECT_THAT(Load("2"), IsOkAndHolds(2));
  const auto follow_advice = [&] {
    const std::string message(Restarted().status().message());
    folder_.Write(kPin, message.substr(message.find('{')));
  };
  Remove("m/2");
  follow_advice();
  EXPECT_THAT(Restarted(), IsOkAndHolds(1));
  EXPECT_THAT(Load(), IsOkAndHolds(1));

  Remove("m/1");
  EXPECT_THAT(Restarted(), Refused("version 3 although it was rolled back"));
  follow_advice();
  EXPECT_THAT(Restarted(), IsOkAndHolds(3));
}

TEST_F(VersionsTest, AReloadNeverDeploysOtherFiles) {
  WriteLookupModel(folder_, ".builds", 7);
  WriteLookupModel(folder_, ".builds", 8);
  folder_.Write("p.txtpb", "stage { model: 'current.onnx' }");
  for (const std::string file : {"current.onnx", "p.txtpb", "current/model.onnx"}) {
    SCOPED_TRACE(file);
    const auto point_at = [&](const std::string& build) {
      Link(folder_, "current.onnx", ".builds/" + build + "/model.onnx");
      Link(folder_, "current", ".builds/" + build);
    };
    point_at("7");
    Repository single(ModelFiles::Single("m", folder_.PathOf(file)).value(), *host_, {});
    LARDER_ASSERT_OK(single.LoadAll());
    point_at("8");
    EXPECT_THAT(single.Reload("m", "1"), Refused("has changed since"));
    EXPECT_THAT(Serving(single), IsOkAndHolds(7));
    point_at("7");
    LARDER_EXPECT_OK(single.Reload("m", "1"));
    point_at("8");
    LARDER_ASSERT_OK(single.Load("m"));
    LARDER_EXPECT_OK(single.Reload("m", "1"));
    EXPECT_THAT(Serving(single), IsOkAndHolds(8));
  }
}

TEST_F(VersionsTest, AReloadNeverDeploysAnotherConfig) {
  Add({1});
  const std::string named = folder_.Write("named.txtpb", "");
  const std::unique_ptr<ServiceHost> host = NewTestHost({.load = {.config_path = named}});
  Repository with_flag(ModelFiles::InFolder(folder_.path()), *host, {}, named);
  for (const auto& [repository, config] :
       {std::pair(&repository_, "m/1/larder.txtpb"), {&with_flag, "named.txtpb"}}) {
    LARDER_ASSERT_OK(repository->Load("m"));
    folder_.Write(config, "# The same settings.");
    LARDER_EXPECT_OK(repository->Reload("m", "1"));
    folder_.Write(config, "own_rows_only: true");
    EXPECT_THAT(repository->Reload("m", "1"), Refused("the config of")) << config;
  }
}

TEST_F(VersionsTest, APolicyDoesNotBringBackWhatWasRolledBack) {
  Add({1, 2});
  EXPECT_THAT(Load("1"), IsOkAndHolds(1));
  SetPolicy("version_policy { specific { versions: 2 } }");
  EXPECT_THAT(Load(), Refused("was rolled back"));
  EXPECT_THAT(Load("2"), IsOkAndHolds(2));
}

TEST_F(VersionsTest, ATritonConfigThatCannotBeParsedFailsTheLoadByName) {
  Add({1, 2});
  for (const auto& [text, cause] :
       {std::pair("\nversion_polcy { all {} }", "line 2"),
        {"version_policy { specifc { versions: 1 } }", "specifc"},
        {"version_policy { specific { version: 1 } }", "\"version\""},
        {"version_policy { specific { versions: 'one' } }", "integer"},
        {"version_policy { all {} latest {} }", "oneof"},
        {"version_policy { all {} } version_policy { all {} }", "multiple times"},
        {"input [ { name: } ]", "line 1"},
        {"input [ { name: 'open } ]", "line 1"},
        {"optimization {\nversion_policy { all {} }", "the end of the file"}}) {
    folder_.Write("m/config.pbtxt", text);
    const auto refused =
        StatusIs(kInvalidArgument, AllOf(HasSubstr("m/config.pbtxt: "), HasSubstr(cause)));
    EXPECT_THAT(Restarted(), refused) << text;
    EXPECT_THAT(Load("1"), refused) << text;
  }
  Link(folder_, "m/config.pbtxt", "gone");
  EXPECT_THAT(Load(), Refused("m/config.pbtxt: "));
}

TEST_F(VersionsTest, AVersionOfLinksKeepsTheFilesBesideTheirTargets) {
  WriteLookupModel(folder_, ".builds", 7);
  folder_.Write(".builds/7/pipeline.txtpb", "stage { model: 'model.onnx' }");
  for (const std::string file : {"model.onnx", "pipeline.txtpb"}) {
    SCOPED_TRACE(file);
    Remove("m");
    Link(folder_, "m/1/" + file, "../../.builds/7/" + file);
    EXPECT_THAT(Load(), IsOkAndHolds(7));
    for (const std::string beside : {".builds/7/larder.txtpb", ".builds/7/warmup.csv"}) {
      folder_.Write(beside, "ids\n99\n");
      EXPECT_THAT(Load(), Refused(beside));
      Remove(beside);
    }
  }
  Add({1});
  EXPECT_THAT(Load(), Refused("'model.onnx' could be"));
}

TEST_F(VersionsTest, OneModelsSettingsDoNotReachAModelThatArrivesLater) {
  Add({1});
  Repository repository(ModelFiles::InFolder(folder_.path(), /*for_one_model=*/true), *host_, {});
  LARDER_ASSERT_OK(repository.LoadAll());
  WriteLookupModel(folder_, "other", 1);
  EXPECT_THAT(repository.Load("other"), Refused("cannot serve several models"));
}

}  // namespace
}  // namespace larder::serve
