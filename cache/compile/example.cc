#include <cstdio>
#include <string>

#include "cache/compile/compile_cache.h"

int main() {
  const larder::CompileCache cache({.folder = larder::DefaultCompileCacheFolder()});

  const std::string source = "y = 2 * x";
  larder::CompileKey key;
  key.AddBytes("source", source).AddString("device", "cpu").AddString("compiler", "toy 1.0");

  const auto compile = [&] { return larder::Sections{{"code", "compiled " + source}}; };
  const absl::StatusOr<larder::CompileResult> first = cache.GetOrCompile(key, compile);
  const absl::StatusOr<larder::CompileResult> second = cache.GetOrCompile(key, compile);
  if (!first.ok() || !second.ok()) return 1;

  std::puts(second->sections.at("code").c_str());
  return second->hit ? 0 : 1;
}
