// Compiles once, and finds the result through another cache on the same folder, the argument.

#include "cache/compile/compile_cache.h"

#include "absl/log/check.h"

int main(int argc, char** argv) {
  CHECK_EQ(argc, 2);
  larder::CompileKey key;
  key.AddBytes("source", "y = 2 * x");
  const auto compile = [] { return larder::Sections{{"code", "add x, x"}}; };

  CHECK(!larder::CompileCache({.folder = argv[1]}).GetOrCompile(key, compile).value().hit);
  const larder::CompileResult again =
      larder::CompileCache({.folder = argv[1]}).GetOrCompile(key, compile).value();
  CHECK(again.hit);
  CHECK_EQ(again.sections.at("code"), "add x, x");
}
