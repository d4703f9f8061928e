#include "cache/compile/compile_cache.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/file_faults.h"
#include "base/testing/status_matchers.h"
#include "cache/compile/cache_fixture.h"
#include "cache/compile/folder.h"
#include "cache/compile/maintenance.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

using CompileCacheTest = CacheFixture;
using MaintenanceTest = CacheFixture;

mode_t PermissionsOf(const std::string& path) {
  struct stat info{};
  EXPECT_EQ(stat(path.c_str(), &info), 0) << path;
  return info.st_mode & 0777;
}

TEST_F(CompileCacheTest, CompilesEachKeyOnce) {
  EXPECT_FALSE(Get("a").hit);
  EXPECT_THAT(folder_.List(), ElementsAre(EntryName("a")));
  EXPECT_FALSE(Get("b").hit);
  EXPECT_TRUE(Get("a", {.label = "moved"}).hit);
  EXPECT_TRUE(Get("b").hit);
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(CompileCacheTest, WritesTheDocumentedFormat) {
  using namespace std::string_literals;
  const CompileKey key = CompileKey().AddString("k", "v");
  const auto compile = [] { return Sections{{"s", "xy"}}; };
  LARDER_ASSERT_OK(CompileCache(options_).GetOrCompile(key, compile, {.label = "L"}));

  const auto digest = [](const std::string& bytes) { return std::string(Sha256Of(bytes).view()); };
  const std::string part = digest(std::string(32, '\0') + digest("v"));
  const std::string body = "LARDERCE\1\0\0\0\1\0\0\0L\1\0\0\0\1\0\0\0k"s + part +
                           "\1\0\0\0v\1\0\0\0\1\0\0\0s\2\0\0\0xy"s;
  EXPECT_THAT(ReadFile(folder_.PathOf(Sha256Of(digest("k") + part).Hex() + ".entry")),
              IsOkAndHolds(body + digest(body)));
}

TEST_F(CompileCacheTest, StoresNoFailure) {
  const auto fail = []() -> absl::StatusOr<Sections> { return absl::UnimplementedError("no"); };
  EXPECT_THAT(CompileCache(options_).GetOrCompile(KeyOf("a"), fail),
              StatusIs(absl::StatusCode::kUnimplemented, "no"));
  EXPECT_THAT(folder_.List(), IsEmpty());
}

TEST_F(CompileCacheTest, ReplacesARejectedEntry) {
  const auto compile_stale = [] { return Sections{{"code", "stale"}}; };
  LARDER_ASSERT_OK(CompileCache(options_).GetOrCompile(KeyOf("a"), compile_stale));
  int judged = 0;
  const auto accept = [&](const Sections& sections) {
    ++judged;
    return sections.at("code") == "a" ? absl::OkStatus() : absl::AbortedError("a guard failed");
  };
  EXPECT_EQ(Get("a", {.accept = accept, .explain_miss = true}).miss_explanation,
            "the entry was rejected: a guard failed");
  EXPECT_EQ(judged, 1);
  EXPECT_TRUE(Get("a", {.accept = accept}).hit);
}

TEST_F(CompileCacheTest, ExplainsAMissByTheNearestEntry) {
  const auto explain = [&](const CompileKey& key, const std::string& label = "") {
    const auto compile = [] { return Sections(); };
    return CompileCache(options_)
        .GetOrCompile(key, compile, {.label = label, .explain_miss = true})
        ->miss_explanation;
  };
  const CompileKey near = CompileKey().AddString("device", "cpu").AddBytes("graph", "1");
  EXPECT_EQ(explain(near, "line\nbreak"), "the cache has no entries");
  EXPECT_THAT(explain(CompileKey().AddBytes("graph", "2").AddString("flag", "on")),
              EndsWith(R"(: "flag" is new; "graph" changed; "device" is gone)"));
  EXPECT_EQ(explain(CompileKey().AddString("device", "sim").AddBytes("graph", "1")),
            "the nearest entry is " + near.Digest().Hex().substr(0, 12) +
                R"( ("line\nbreak"): "device" was "cpu" and is "sim")");
}

TEST_F(CompileCacheTest, DamageAnywhereIsAMissAndIsRepaired) {
  Get("a");
  const std::string sound = ReadFile(EntryPath("a")).value();
  std::vector<std::string> damaged = {sound + '\0'};
  for (size_t at = 0; at < sound.size(); ++at) {
    damaged.push_back(sound.substr(0, at));
    damaged.push_back(sound);
    damaged.back()[at] = static_cast<char>(sound[at] ^ (1 << at % 8));
  }
  for (const std::string& bytes : damaged) {
    folder_.Write(EntryName("a"), bytes);
    ASSERT_FALSE(Get("a").hit);
    ASSERT_TRUE(Get("a").hit);
  }
  EXPECT_THAT(warnings_.front(), HasSubstr("ignoring a damaged entry: " + EntryPath("a")));
}

TEST_F(CompileCacheTest, AnotherVersionIsAMissAndIsReplaced) {
  Get("a");
  std::string body = ReadFile(EntryPath("a")).value();
  body.resize(body.size() - Sha256Digest::kSize);
  body[8] = 2;
  folder_.Write(EntryName("a"), body + std::string(Sha256Of(body).view()));
  EXPECT_THAT(Get("a", {.explain_miss = true}).miss_explanation, HasSubstr("format version 2"));
  EXPECT_TRUE(Get("a").hit);
}

TEST_F(CompileCacheTest, AnEntryUnderTheWrongNameIsAMiss) {
  Get("a");
  folder_.Write(EntryName("b"), ReadFile(EntryPath("a")).value());
  EXPECT_THAT(Get("b", {.explain_miss = true}).miss_explanation, HasSubstr("another key"));
}

TEST_F(CompileCacheTest, EvictsAsAnLruListDoes) {
  constexpr int kRoom = 4;
  Get("0");
  options_.max_bytes = kRoom * File::Open(EntryPath("0"))->size();
  std::vector<std::string> recent = {"0"};
  std::mt19937 random(1);
  for (int step = 0; step < 100; ++step) {
    const std::string source = std::to_string(random() % 7);
    ASSERT_EQ(Get(source).hit, std::erase(recent, source) == 1) << "step " << step;
    recent.push_back(source);
    if (recent.size() > kRoom) recent.erase(recent.begin());
    ASSERT_EQ(folder_.List().size(), recent.size());
  }
}

TEST_F(CompileCacheTest, AnEntryAboveTheCapEvictsNothing) {
  options_.max_bytes = 1000;
  Get("a");
  Get(std::string(1000, 'b'));
  EXPECT_THAT(folder_.List(), ElementsAre(EntryName("a")));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("exceeds the cap of 1000")));
}

TEST_F(CompileCacheTest, AFullDiskCostsOneWarning) {
  for (const FileOperation failing : {FileOperation::kOpen, FileOperation::kWrite,
                                      FileOperation::kSync, FileOperation::kRename}) {
    warnings_.clear();
    const ScopedFileFaults faults([&](FileOperation operation, std::string_view) {
      return operation == failing ? ENOSPC : 0;
    });
    EXPECT_FALSE(Get("a").hit);
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("No space left")));
    EXPECT_THAT(folder_.List(), IsEmpty());
  }
  EXPECT_FALSE(Get("a").hit);
  EXPECT_TRUE(Get("a").hit);
}

TEST_F(CompileCacheTest, APathThatCannotBeUsedCostsOneWarning) {
  ASSERT_EQ(mkfifo(EntryPath("a").c_str(), 0600), 0);
  EXPECT_FALSE(Get("a").hit);
  options_.folder = folder_.Write("file", "") + "/cache";
  EXPECT_FALSE(Get("a").hit);
  EXPECT_THAT(warnings_,
              ElementsAre(HasSubstr("not a regular file"), HasSubstr("Not a directory")));
}

TEST_F(CompileCacheTest, StopsWaitingForAHolderThatIsStuck) {
  const compile_cache_internal::Folder files(folder_.path());
  LARDER_ASSERT_OK_AND_ASSIGN(const auto lock, files.Lock(KeyOf("a").Digest().Hex(), {}));
  options_.max_wait = std::chrono::milliseconds(5);
  EXPECT_FALSE(Get("a").hit);
  EXPECT_TRUE(Get("a").hit);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("not waiting any longer")));
}

TEST_F(CompileCacheTest, IsPrivateUntilItsFolderIsOpened) {
  const mode_t old_mask = umask(0);
  options_.folder = folder_.PathOf("made/too/");
  Get("a");
  EXPECT_EQ(PermissionsOf(folder_.PathOf("made")), 0700);
  EXPECT_EQ(PermissionsOf(options_.folder), 0700);
  EXPECT_EQ(PermissionsOf(options_.folder + EntryName("a")), 0600);
  chmod(options_.folder.c_str(), 0750);
  Get("b");
  EXPECT_EQ(PermissionsOf(options_.folder + EntryName("b")), 0640);
  umask(old_mask);
}

TEST_F(CompileCacheTest, IsOffWithoutAFolder) {
  options_.folder = "";
  EXPECT_FALSE(Get("a").hit);
  EXPECT_FALSE(Get("a").hit);
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST(DefaultCompileCacheFolderTest, FollowsTheEnvironment) {
  for (const char* name : {"HOME", "XDG_CACHE_HOME", "LARDER_CACHE_DIR"}) unsetenv(name);
  EXPECT_EQ(DefaultCompileCacheFolder(), "");
  const auto after_setting = [](const char* name, const char* value) {
    setenv(name, value, 1);
    return DefaultCompileCacheFolder();
  };
  EXPECT_EQ(after_setting("HOME", "/home/u"), "/home/u/.cache/larder");
  EXPECT_EQ(after_setting("XDG_CACHE_HOME", "relative"), "/home/u/.cache/larder");
  EXPECT_EQ(after_setting("XDG_CACHE_HOME", "/xdg"), "/xdg/larder");
  EXPECT_EQ(after_setting("LARDER_CACHE_DIR", "chosen"), "chosen");
  EXPECT_EQ(after_setting("LARDER_CACHE_DIR", "off"), "");
}

TEST_F(MaintenanceTest, ListsByLastUse) {
  Get("a", {.label = "first"});
  Get("b", {.label = "second"});
  Get("a");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto entries, ListCompileCache(folder_.path()));
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].key, KeyOf("a").Digest().Hex());
  EXPECT_EQ(entries[0].label, "first");
  EXPECT_EQ(entries[0].bytes, File::Open(EntryPath("a"))->size());
  EXPECT_GT(entries[0].last_used, entries[1].last_used);
}

TEST_F(MaintenanceTest, VerifiesAndPrunes) {
  for (const char* source : {"a", "b", "c"}) Get(source);
  const int64_t entry_bytes = File::Open(EntryPath("a"))->size();
  folder_.Write(EntryName("c"), "torn");
  folder_.Write(EntryName("d") + ".partial-1", "12");
  folder_.Write(KeyOf("e").Digest().Hex() + ".lock", "");

  LARDER_ASSERT_OK_AND_ASSIGN(const auto verified, VerifyCompileCache(folder_.path()));
  EXPECT_EQ(verified.sound_entries, 2);
  EXPECT_THAT(verified.problems,
              ElementsAre(StatusIs(absl::StatusCode::kDataLoss, StartsWith(EntryPath("c")))));

  LARDER_ASSERT_OK_AND_ASSIGN(const auto pruned, PruneCompileCache(folder_.path(), entry_bytes));
  EXPECT_THAT(folder_.List(), ElementsAre(EntryName("b")));
  EXPECT_EQ(pruned.removed_entries, 2);
  EXPECT_EQ(pruned.removed_debris, 2);
  EXPECT_EQ(pruned.removed_bytes, entry_bytes + 6);
  EXPECT_EQ(pruned.kept_entries, 1);
  EXPECT_EQ(pruned.kept_bytes, entry_bytes);
}

TEST_F(MaintenanceTest, SparesALiveWriterAndFilesOfOthers) {
  for (const char* name : {"notes.entry", "package.lock", "a.entry.partial-1"}) {
    folder_.Write(name, "mine");
  }
  folder_.Write(EntryName("a") + ".bak", "mine");
  const compile_cache_internal::Folder files(folder_.path());
  LARDER_ASSERT_OK_AND_ASSIGN(const auto lock, files.Lock(KeyOf("a").Digest().Hex(), {}));
  folder_.Write(EntryName("a") + ".partial-1", "in progress");
  const std::vector<std::string> before = folder_.List();
  LARDER_ASSERT_OK(PruneCompileCache(folder_.path(), 0));
  EXPECT_EQ(folder_.List(), before);
}

TEST_F(MaintenanceTest, TakesAMissingFolderAsEmpty) {
  EXPECT_THAT(ListCompileCache(folder_.PathOf("absent")), IsOkAndHolds(IsEmpty()));
  LARDER_EXPECT_OK(PruneCompileCache(folder_.PathOf("absent"), 0));
  EXPECT_THAT(folder_.List(), IsEmpty());
  EXPECT_THAT(ListCompileCache(folder_.Write("file", "")),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("cannot list")));
}

}  // namespace
}  // namespace larder
