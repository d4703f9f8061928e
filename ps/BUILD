load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:doc_example.bzl", "cc_doc_example")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "cache_size",
    srcs = ["cache_size.cc"],
    hdrs = ["cache_size.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:sizes",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "table",
    srcs = ["lookup.cc"],
    hdrs = [
        "lookup.h",
        "table.h",
        "table_gradients.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//device:row_kernels",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings:cord",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "row_cache",
    srcs = ["row_cache.cc"],
    hdrs = ["row_cache.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":cache_size",
        ":table",
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//device:context",
        "//device:row_kernels",
        "//ps/internal:cache_state",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "row_cache_test",
    size = "small",
    srcs = [
        "live_tables_test.cc",
        "row_cache_test.cc",
    ],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":row_cache",
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//ps/store:file_store",
        "//ps/testing:hooked_store",
        "//ps/testing:map_store",
        "//ps/testing:rig",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "optimizer",
    srcs = ["optimizer.cc"],
    hdrs = ["optimizer.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//device:row_kernels",
        "//device:update_row",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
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
        ":optimizer",
        ":row_cache",
        ":table",
        "//base:status",
        "//device:row_kernels",
        "//device/cpu:context",
        "//device/cpu:row_kernels",
        "//ps/internal:cache_state",
        "//ps/internal:row_values",
        "//ps/internal:tier",
        "//ps/store:writable_tables",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_doc_example(
    name = "example",
    srcs = ["example.cc"],
    page = "//docs:ps.md",
    deps = [
        ":embeddings",
        "//device/cpu:row_backend",
        "//ps/store/rocksdb",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_test(
    name = "embeddings_test",
    size = "medium",
    srcs = [
        "embeddings_test.cc",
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
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//device/ascend/testing:control",
        "//ps/store/rocksdb",
        "//ps/testing:every_store",
        "//ps/testing:hooked_store",
        "//ps/testing:map_store",
        "//ps/testing:plain_table",
        "//ps/testing:rig",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "crash_test",
    size = "medium",
    srcs = ["crash_test.cc"],
    deps = [
        ":embeddings",
        "//base:status",
        "//base/testing:child_process",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "//ps/testing:changes",
        "//ps/testing:plain_table",
        "//ps/testing:rig",
        "//ps/testing:valkey_server",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "large_table_test",
    size = "small",
    srcs = ["large_table_test.cc"],
    deps = [
        ":embeddings",
        "//base:system",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//ps/store:file_store",
        "//ps/testing:rig",
        "@googletest//:gtest_main",
    ],
)
