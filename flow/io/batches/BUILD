load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "batches",
    srcs = [
        "columns/arrow_sink.cc",
        "columns/cells.cc",
        "columns/cells.h",
        "columns/column_options.cc",
        "columns/column_reader.cc",
        "columns/column_reader.h",
        "columns/fill_counts.cc",
        "columns/input_columns.cc",
        "columns/row_shape.cc",
        "columns/table_input.cc",
        "columns/table_sink.cc",
        "columns/table_source.cc",
        "columns/text_cells.cc",
        "columns/text_cells.h",
        "columns/text_list.cc",
        "columns/text_list.h",
        "input_values.cc",
        "npy/npy_sink.cc",
        "npy/npy_source.cc",
        "open.cc",
        "overwrite_check.cc",
        "read_ahead.cc",
        "rows.cc",
    ],
    hdrs = [
        "batch.h",
        "columns/arrow_sink.h",
        "columns/column_options.h",
        "columns/fill_counts.h",
        "columns/input_columns.h",
        "columns/row_shape.h",
        "columns/table_input.h",
        "columns/table_sink.h",
        "columns/table_source.h",
        "input_values.h",
        "npy/npy_sink.h",
        "npy/npy_source.h",
        "open.h",
        "overwrite_check.h",
        "read_ahead.h",
        "rows.h",
        "source_options.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/io/formats:text",
        "//flow/io/formats/arrow",
        "//flow/io/formats/arrow:data",
        "//flow/io/formats/json",
        "//flow/io/formats/npy",
        "//flow/io/tables",
        "//flow/io/tables/files",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "text_batches_test",
    size = "small",
    srcs = [
        "csv_batches_test.cc",
        "json_batches_test.cc",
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
    srcs = ["text_fuzz.cc"],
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
    srcs = ["arrow_batches_test.cc"],
    tags = ["asan"],
    deps = [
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

larder_test(
    name = "table_files_test",
    srcs = ["table_files_test.cc"],
    tags = ["asan"],
    deps = [
        ":batches",
        "//base:file",
        "//base/testing",
        "//flow/io/batches/testing:samples",
        "//flow/io/formats/arrow",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "columnar_fuzz",
    srcs = ["columnar_fuzz.cc"],
    deps = [
        "//base:file",
        "//base/testing",
        "//flow/io/batches/testing:samples",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)
