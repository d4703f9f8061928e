// The test fixture that the compile cache's tests share.

#ifndef LARDER_CACHE_COMPILE_CACHE_FIXTURE_H_
#define LARDER_CACHE_COMPILE_CACHE_FIXTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/testing/temp_folder.h"
#include "cache/compile/compile_cache.h"
#include "gtest/gtest.h"

namespace larder {

// Provides a cache in a fresh folder, and a fake compiler whose output depends only on the name of
// the source.
class CacheFixture : public ::testing::Test {
 protected:
  static CompileKey KeyOf(std::string_view source) {
    return CompileKey().AddString("source", source);
  }

  static Sections SectionsOf(std::string_view source) {
    return {{"code", std::string(source)}, {"empty", ""}, {"binary", std::string("\0\xff", 2)}};
  }

  static std::string EntryName(std::string_view source) {
    return KeyOf(source).Digest().Hex() + ".entry";
  }

  std::string EntryPath(std::string_view source) const { return folder_.PathOf(EntryName(source)); }

  // Calls GetOrCompile. Checks that the result is right, and that the compiler ran on a miss only.
  CompileResult Get(std::string_view source, const CompileRequest& request = {}) {
    int compiles = 0;
    const auto compile = [&] {
      ++compiles;
      return SectionsOf(source);
    };
    CompileResult result =
        CompileCache(options_).GetOrCompile(KeyOf(source), compile, request).value();
    EXPECT_EQ(result.sections, SectionsOf(source));
    EXPECT_EQ(compiles, result.hit ? 0 : 1);
    return result;
  }

  const TempFolder folder_;
  std::vector<std::string> warnings_;
  CompileCacheOptions options_{.folder = folder_.path(), .warn = [this](std::string_view warning) {
                                 warnings_.emplace_back(warning);
                               }};
};

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_CACHE_FIXTURE_H_
