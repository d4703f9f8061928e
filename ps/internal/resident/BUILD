load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "resident",
    srcs = [
        "resident_rows.cc",
        "writable_rows.cc",
    ],
    hdrs = [
        "copy_pacer.h",
        "resident_rows.h",
        "table_buffer.h",
        "writable_rows.h",
    ],
    visibility = ["//ps/internal/tables:__pkg__"],
    deps = [
        "//base:status",
        "//base:system",
        "//base/concurrency",
        "//base/numbers",
        "//ps/internal",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "copy_pacer_test",
    srcs = ["copy_pacer_test.cc"],
    deps = [
        ":resident",
        "@googletest//:gtest_main",
    ],
)
