load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

package(default_visibility = ["//tools:__subpackages__"])

cc_library(
    name = "row_files",
    srcs = [
        "array_file.cc",
        "foreign_dumps.cc",
        "foreign_dumps.h",
        "key_file.cc",
        "paths.cc",
        "repeat_finder.cc",
        "row_files.cc",
    ],
    hdrs = [
        "array_file.h",
        "key_file.h",
        "paths.h",
        "repeat_finder.h",
        "row_files.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//ps/store:row_store",
        "//tools/cli:process",
        "//tools/formats:npy",
        "//tools/formats:number",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "sample_files",
    testonly = True,
    hdrs = ["sample_files.h"],
    deps = [
        "//device:tensor",
        "//tools/formats:npy",
        "//tools/formats:number",
    ],
)

cc_test(
    name = "row_files_test",
    size = "small",
    srcs = ["row_files_test.cc"],
    tags = ["asan"],
    deps = [
        ":row_files",
        ":sample_files",
        "//base:file",
        "//base:status",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "row_files_fuzz",
    srcs = ["row_files_fuzz.cc"],
    deps = [
        ":row_files",
        ":sample_files",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)
