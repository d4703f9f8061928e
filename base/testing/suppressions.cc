// The sanitizers' settings, and what they are not to report.

// The prebuilt libraries are not instrumented, so ThreadSanitizer sees their calls of memcmp and
// free, but not the atomics that order them. That covers oneDNN, RocksDB and the reference count of
// an absl::Status that threads share.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() {
  return "race:libdnnl.so\n"
         "race:librocksdb.so\n"
         "race:absl::*::Status*::Unref\n";
}

// ONNX Runtime never frees what it has learned of the processor.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:cpuinfo_x86_linux_init\n"; }

// Suppressions go by the names of functions, so the symbolizer must be found with no PATH.
// NOLINTBEGIN(readability-identifier-naming)
#ifdef LARDER_SYMBOLIZER
extern "C" const char* __tsan_default_options() {
  return "halt_on_error=1:external_symbolizer_path='" LARDER_SYMBOLIZER "'";
}

// Larder's code would mark the spare room in a repeated field, or the erased slot of a hash table,
// as off limits. The prebuilt protobuf or Abseil would then hand out that room without lifting the
// mark.
extern "C" const char* __asan_default_options() {
  return "detect_container_overflow=0:allow_user_poisoning=0:external_symbolizer_path="
         "'" LARDER_SYMBOLIZER "'";
}
#endif
// NOLINTEND(readability-identifier-naming)
