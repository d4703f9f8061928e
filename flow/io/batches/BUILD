load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "batches",
    srcs = [
        "columns/column_binding.cc",
        "columns/input_columns.cc",
        "columns/row_shape.cc",
        "input_values.cc",
        "npy/npy_sink.cc",
        "npy/npy_source.cc",
        "open.cc",
        "overwrite_check.cc",
        "read_ahead.cc",
        "rows.cc",
        "text/cell_feed.cc",
        "text/cell_feed.h",
        "text/csv_sink.cc",
        "text/header_check.cc",
        "text/header_check.h",
        "text/json_sink.cc",
        "text/list_column.cc",
        "text/list_column.h",
        "text/text_file.cc",
        "text/text_source.cc",
    ],
    hdrs = [
        "batch.h",
        "columns/column_binding.h",
        "columns/input_columns.h",
        "columns/row_shape.h",
        "input_values.h",
        "npy/npy_sink.h",
        "npy/npy_source.h",
        "open.h",
        "overwrite_check.h",
        "read_ahead.h",
        "rows.h",
        "source_options.h",
        "text/csv_sink.h",
        "text/json_sink.h",
        "text/text_file.h",
        "text/text_source.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/formats:text",
        "//flow/io/formats/arrow:data",
        "//flow/io/formats/csv",
        "//flow/io/formats/json",
        "//flow/io/formats/npy",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "arrow",
    srcs = [
        "arrow/arrow_feed.cc",
        "arrow/arrow_feed.h",
        "arrow/arrow_sink.cc",
        "arrow/arrow_source.cc",
    ],
    hdrs = [
        "arrow/arrow_sink.h",
        "arrow/arrow_source.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//python:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":batches",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/formats:text",
        "//flow/io/formats/arrow",
        "//flow/io/formats/arrow:data",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "text_batches_test",
    size = "small",
    srcs = [
        "text/csv_batches_test.cc",
        "text/json_batches_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":batches",
        "//base:file",
        "//base:status",
        "//base/testing",
        "//flow/io/batches/testing:samples",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "text_fuzz",
    srcs = ["text/text_fuzz.cc"],
    deps = [
        ":batches",
        "//flow/io/batches/testing:samples",
        "@abseil-cpp//absl/log:check",
    ],
)

larder_test(
    name = "npy_batches_test",
    size = "small",
    srcs = ["npy/npy_batches_test.cc"],
    tags = ["asan"],
    deps = [
        ":batches",
        "//base:file",
        "//base/testing",
        "//flow/io/batches/testing:samples",
        "//flow/io/formats/npy",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "npy_fuzz",
    srcs = ["npy/npy_fuzz.cc"],
    deps = [
        "//flow/io/batches/testing:samples",
        "//flow/io/formats/npy",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "open_test",
    size = "small",
    srcs = ["open_test.cc"],
    deps = [
        ":batches",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "read_ahead_test",
    size = "small",
    srcs = ["read_ahead_test.cc"],
    tags = ["tsan"],
    deps = [
        ":batches",
        "//base/testing",
        "//flow/io/batches/testing:samples",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "arrow_batches_test",
    size = "small",
    srcs = ["arrow/arrow_batches_test.cc"],
    tags = ["asan"],
    deps = [
        ":arrow",
        ":batches",
        "//base/testing",
        "//flow/io/batches/testing:arrow_samples",
        "//flow/io/batches/testing:samples",
        "//flow/io/formats:text",
        "//flow/io/formats/arrow",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
