load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:doc_example.bzl", "cc_doc_example")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

larder_library(
    name = "row_cache",
    srcs = [
        "row_cache.cc",
        "warm_up.cc",
        "warm_up.h",
    ],
    hdrs = ["row_cache.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":table",
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "//device:context",
        "//device:kernels",
        "//ps/internal/cache",
        "//ps/internal/tables",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "embeddings",
    srcs = [
        "embedding_table.cc",
        "embeddings.cc",
        "host_pooler.cc",
        "host_pooler.h",
    ],
    hdrs = [
        "embedding_table.h",
        "embeddings.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":row_cache",
        ":table",
        "//base:status",
        "//base/concurrency",
        "//device:kernels",
        "//device:pooler",
        "//device/cpu:context",
        "//device/cpu/rows",
        "//ps/internal/tables",
        "//ps/store:writable_tables",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "table",
    srcs = [
        "cache_size.cc",
        "lookup.cc",
        "optimizer.cc",
        "random_row.cc",
    ],
    hdrs = [
        "cache_size.h",
        "lookup.h",
        "optimizer.h",
        "random_row.h",
        "table.h",
        "table_gradients.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base/numbers",
        "//device:kernels",
        "//device:tensor",
        "//device:update_row",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:cord",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "row_cache_test",
    size = "small",
    srcs = [
        "live_tables_test.cc",
        "policy_test.cc",
        "prefetch_test.cc",
        "row_cache_test.cc",
    ],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":row_cache",
        "//base:file",
        "//base/testing",
        "//ps/store:file_store",
        "//ps/testing:rig",
        "//ps/testing:rows",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "outage_test",
    size = "medium",
    srcs = ["outage_test.cc"],
    tags = ["tsan"],
    deps = [
        ":row_cache",
        "//base/testing",
        "//ps/store",
        "//ps/store/valkey",
        "//ps/testing:every_store",
        "//ps/testing:rig",
        "@googletest//:gtest_main",
    ],
)

cc_doc_example(
    name = "example",
    srcs = ["example.cc"],
    page = "//docs:reference/ps.md",
    deps = [
        ":embeddings",
        "//device/cpu:row_backend",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/log:check",
    ],
)

larder_test(
    name = "embeddings_test",
    size = "medium",
    srcs = [
        "embeddings_test.cc",
        "optimizer_test.cc",
        "random_steps_test.cc",
        "step_test.cc",
    ],
    data = FAKE_ACL_DATA,
    env = FAKE_ACL_ENV,
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":embeddings",
        "//base/testing",
        "//device/ascend/testing:control",
        "//ps/store/rocksdb",
        "//ps/testing:every_store",
        "//ps/testing:plain_table",
        "//ps/testing:rig",
        "//ps/testing:rows",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "crash_test",
    size = "medium",
    srcs = ["crash_test.cc"],
    deps = [
        ":embeddings",
        "//base:status",
        "//base/testing",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "//ps/testing:every_store",
        "//ps/testing:plain_table",
        "//ps/testing:rig",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "large_table_test",
    size = "small",
    srcs = ["large_table_test.cc"],
    deps = [
        ":embeddings",
        "//base:system",
        "//base/testing",
        "//ps/store:file_store",
        "//ps/testing:rig",
        "@googletest//:gtest_main",
    ],
)
