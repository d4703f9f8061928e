load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "cache",
    srcs = [
        "quotas.cc",
        "shard.cc",
        "shard_set.cc",
        "tier.cc",
        "tier_batch.cc",
        "tier_table.cc",
    ],
    hdrs = [
        "aging.h",
        "host_cache.h",
        "miss_history.h",
        "quotas.h",
        "shard.h",
        "shard_set.h",
        "slot_index.h",
        "tier.h",
        "tier_batch.h",
        "tier_table.h",
    ],
    visibility = [
        "//ps:__subpackages__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "//base/numbers:distinct_ids",
        "//device:context",
        "//ps:table",
        "//ps/internal",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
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
