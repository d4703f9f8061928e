load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:doc_example.bzl", "cc_doc_example")

larder_library(
    name = "function_cache",
    srcs = [
        "function_key.cc",
        "ready_index.cc",
        "thread_index.cc",
        "untyped_cache.cc",
    ],
    hdrs = [
        "function_cache.h",
        "function_key.h",
        "ready_index.h",
        "thread_index.h",
        "untyped_cache.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/hash",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "function_cache_test",
    size = "small",
    srcs = ["function_cache_test.cc"],
    tags = ["tsan"],
    deps = [
        ":function_cache",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

cc_doc_example(
    name = "example",
    srcs = ["example.cc"],
    page = "//docs:reference/function_cache.md",
    deps = [":function_cache"],
)
