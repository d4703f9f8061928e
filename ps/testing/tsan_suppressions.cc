// The prebuilt RocksDB is not instrumented, so ThreadSanitizer sees its calls of memcmp and free,
// but not the atomics that order them. This drops the reports with an access inside that library.

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() { return "race:librocksdb.so\n"; }
