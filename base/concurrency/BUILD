load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "concurrency",
    srcs = ["reader_writer_lock.cc"],
    hdrs = [
        "idle_pool.h",
        "reader_writer_lock.h",
    ],
    visibility = ["//:__subpackages__"],
)

larder_test(
    name = "concurrency_test",
    size = "small",
    srcs = ["concurrency_test.cc"],
    tags = ["tsan"],
    deps = [
        ":concurrency",
        "@googletest//:gtest_main",
    ],
)
