load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "resident",
    srcs = [
        "resident_rows.cc",
        "writable_rows.cc",
    ],
    hdrs = [
        "resident_rows.h",
        "table_buffer.h",
        "writable_rows.h",
    ],
    visibility = ["//ps/internal/tables:__pkg__"],
    deps = [
        "//base:status",
        "//base:system",
        "//base/concurrency",
        "//base/concurrency:pacer",
        "//base/numbers",
        "//ps/internal",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/types:span",
    ],
)
