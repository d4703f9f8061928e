load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "row_files",
    srcs = [
        "array_file.cc",
        "export_rows.cc",
        "foreign_dumps.cc",
        "foreign_dumps.h",
        "fused_rows.cc",
        "fused_rows.h",
        "key_file.cc",
        "parquet_rows.cc",
        "parquet_rows.h",
        "paths.cc",
        "repeat_finder.cc",
        "row_files.cc",
    ],
    hdrs = [
        "array_file.h",
        "export_rows.h",
        "key_file.h",
        "paths.h",
        "repeat_finder.h",
        "row_files.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//device:row_format",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/formats:text",
        "//flow/io/formats/arrow",
        "//flow/io/formats/npy",
        "//flow/io/tables",
        "//flow/io/tables/files",
        "//ps/store:converted_store",
        "//ps/store:row_store",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "sample_files",
    testonly = True,
    hdrs = ["sample_files.h"],
    visibility = ["//tools/ctl:__pkg__"],
    deps = [
        "//device:tensor",
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
    ],
)

larder_test(
    name = "row_files_test",
    size = "small",
    srcs = ["row_files_test.cc"],
    tags = ["asan"],
    deps = [
        ":row_files",
        ":sample_files",
        "//base:file",
        "//base:status",
        "//base/testing",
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
        "//base/testing",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)
