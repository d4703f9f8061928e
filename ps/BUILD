load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "cache_size",
    srcs = ["cache_size.cc"],
    hdrs = ["cache_size.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:sizes",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "table",
    hdrs = [
        "lookup.h",
        "table.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//device:row_kernels",
        "//ps/store:row_store",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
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
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "row_cache_test",
    size = "small",
    srcs = ["row_cache_test.cc"],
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
        "//ps/testing:rig",
        "@googletest//:gtest_main",
    ],
)
