load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "csv",
    srcs = [
        "csv_reader.cc",
        "csv_record.cc",
    ],
    hdrs = [
        "csv_reader.h",
        "csv_record.h",
    ],
    visibility = [
        "//flow/io/batches:__pkg__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        ":text",
        "//base:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "json",
    srcs = [
        "json_framer.cc",
        "json_reader.cc",
        "json_record.cc",
        "json_walker.cc",
    ],
    hdrs = [
        "json_framer.h",
        "json_reader.h",
        "json_record.h",
        "json_walker.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        ":text",
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@simdjson",
    ],
)

larder_library(
    name = "npy",
    srcs = [
        "npy.cc",
        "npy_header.cc",
        "npy_names.cc",
    ],
    hdrs = [
        "npy.h",
        "npy_header.h",
        "npy_names.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":text",
        "//base:file",
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

larder_library(
    name = "text",
    srcs = [
        "nested_list.cc",
        "number.cc",
        "number_text.cc",
        "short_decimal.h",
        "text.cc",
        "text_input.cc",
        "text_output.cc",
        "text_table.cc",
    ],
    hdrs = [
        "nested_list.h",
        "number.h",
        "number_text.h",
        "record_reader.h",
        "text.h",
        "text_input.h",
        "text_output.h",
        "text_table.h",
    ],
    visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//device:kernels",
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "text_test",
    size = "small",
    srcs = ["text_test.cc"],
    tags = ["asan"],
    deps = [
        ":text",
        "//base:file",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "number_test",
    size = "small",
    srcs = ["number_test.cc"],
    tags = ["asan"],
    deps = [
        ":text",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "csv_test",
    size = "small",
    srcs = ["csv_test.cc"],
    tags = ["asan"],
    deps = [
        ":csv",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "npy_test",
    size = "small",
    srcs = ["npy_test.cc"],
    tags = ["asan"],
    deps = [
        ":npy",
        "//base:file",
        "//base/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
