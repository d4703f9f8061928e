load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:doc_example.bzl", "cc_doc_example")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "key",
    srcs = ["key.cc"],
    hdrs = ["key.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:sha256",
        "//base:status",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "sections",
    hdrs = ["sections.h"],
    visibility = ["//:__subpackages__"],
)

cc_library(
    name = "entry",
    srcs = ["entry.cc"],
    hdrs = ["entry.h"],
    deps = [
        ":key",
        ":sections",
        "//base:sha256",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "folder",
    srcs = [
        "folder.cc",
        "key_lock.cc",
    ],
    hdrs = [
        "folder.h",
        "key_lock.h",
    ],
    deps = [
        ":entry",
        "//base:file",
        "//base:sha256",
        "//base:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "compile_cache",
    srcs = [
        "compile_cache.cc",
        "explain.cc",
        "explain.h",
    ],
    hdrs = ["compile_cache.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":entry",
        ":folder",
        ":key",
        ":sections",
        "//base:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "maintenance",
    srcs = ["maintenance.cc"],
    hdrs = ["maintenance.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":entry",
        ":folder",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_test(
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
        ":folder",
        ":key",
        ":maintenance",
        "//base:file",
        "//base/testing:child_process",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "entry_fuzz",
    srcs = ["entry_fuzz.cc"],
    deps = [
        ":entry",
        "//base:sha256",
        "//base/testing:fuzz",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_doc_example(
    name = "example",
    srcs = ["example.cc"],
    page = "//docs:compile_cache.md",
    deps = [
        ":compile_cache",
    ],
)
