// What the sanitizers are not to report.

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
