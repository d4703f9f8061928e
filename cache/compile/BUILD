load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:doc_example.bzl", "cc_doc_example")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "compile_cache",
    srcs = [
        "compile_cache.cc",
        "explain.cc",
        "explain.h",
    ],
    hdrs = ["compile_cache.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":entries",
        "//base:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "maintenance",
    srcs = ["maintenance.cc"],
    hdrs = ["maintenance.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":entries",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

larder_library(
    name = "entries",
    srcs = [
        "entry.cc",
        "folder.cc",
        "key.cc",
        "key_lock.cc",
    ],
    hdrs = [
        "entry.h",
        "folder.h",
        "key.h",
        "key_lock.h",
        "sections.h",
    ],
    visibility = [
        "//device/cuda:__pkg__",
        "//flow/model/compile:__pkg__",
    ],
    deps = [
        "//base:digest",
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "compile_cache_test",
    size = "medium",
    srcs = [
        "cache_fixture.h",
        "compile_cache_test.cc",
        "key_test.cc",
        "processes_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":compile_cache",
        ":entries",
        ":maintenance",
        "//base:file",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "entry_fuzz",
    srcs = ["entry_fuzz.cc"],
    deps = [
        ":entries",
        "//base:digest",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_doc_example(
    name = "example",
    srcs = ["example.cc"],
    page = "//docs:reference/compile_cache.md",
    deps = [":compile_cache"],
)
