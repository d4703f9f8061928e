load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "concurrency",
    srcs = [
        "background_thread.cc",
        "reader_writer_lock.cc",
    ],
    hdrs = [
        "background_thread.h",
        "epochs.h",
        "idle_pool.h",
        "reader_writer_lock.h",
        "try_each.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:thread_pool",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
    ],
)

larder_test(
    name = "concurrency_test",
    size = "small",
    srcs = [
        "concurrency_test.cc",
        "pacer_test.cc",
    ],
    tags = ["tsan"],
    deps = [
        ":concurrency",
        ":pacer",
        "@googletest//:gtest_main",
    ],
)

larder_library(
    name = "pacer",
    hdrs = ["pacer.h"],
    visibility = ["//ps/internal/resident:__pkg__"],
)
