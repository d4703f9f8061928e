load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "cache",
    srcs = [
        "budget.cc",
        "host_cache.cc",
        "s3_fifo.cc",
        "slab.cc",
        "tier.cc",
        "tier_batch.cc",
    ],
    hdrs = [
        "budget.h",
        "flat_array.h",
        "host_cache.h",
        "s3_fifo.h",
        "slab.h",
        "slot_index.h",
        "tier.h",
        "tier_batch.h",
    ],
    visibility = [
        "//ps/internal/tables:__pkg__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "//device:context",
        "//ps/internal",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "slot_index_test",
    size = "small",
    srcs = ["slot_index_test.cc"],
    deps = [
        ":cache",
        "@googletest//:gtest_main",
    ],
)
