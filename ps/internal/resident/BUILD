load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "resident",
    srcs = [
        "resident_rows.cc",
        "writable_rows.cc",
    ],
    hdrs = [
        "resident_rows.h",
        "writable_rows.h",
    ],
    visibility = ["//ps/internal/tables:__pkg__"],
    deps = [
        "//base:status",
        "//base/concurrency",
        "//device:context",
        "//ps/internal",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)
