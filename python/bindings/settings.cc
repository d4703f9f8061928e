#include "python/bindings/settings.h"

#include "base/status.h"

namespace larder::python {
namespace {

void TakeSize(const nb::dict& given, const char* name, CacheSize& setting) {
  if (!given.contains(name)) return;
  const nb::object value = given[name];
  const absl::StatusOr<CacheSize> size = CacheSize::Parse(nb::str(nb::handle(value)).c_str());
  ValueOrRaise(Annotate(size.status(), name));
  setting = *size;
}

}  // namespace

Settings SettingsIn(const nb::dict& given) {
  Settings settings;
  Take(given, "device", settings.device);
  Take(given, "threads", settings.threads);
  Take(given, "precision", settings.precision);
  TakeSize(given, "device_cache", settings.device_cache);
  TakeSize(given, "host_cache", settings.host_cache);
  TakeSize(given, "work_memory", settings.work_memory);
  Take(given, "direct_io", settings.direct_io);
  Take(given, "cache_dir", settings.cache_dir);
  Take(given, "store", settings.store);
  Take(given, "store_timeout_ms", settings.store_timeout_ms);
  return settings;
}

LoadOptions LoadOptionsIn(const nb::dict& given) {
  LoadOptions options;
  Take(given, "optimize", options.optimize);
  Take(given, "fallback", options.fallback);
  Take(given, "explain_miss", options.explain_miss);
  Take(given, "config", options.config_path);
  Take(given, "store_namespace", options.store_namespace);
  Take(given, "generation", options.generation);
  Take(given, "follow_updates", options.follow_updates);
  return options;
}

}  // namespace larder::python
