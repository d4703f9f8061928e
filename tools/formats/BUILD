load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//tools:__subpackages__"])

cc_library(
    name = "text",
    srcs = [
        "text.cc",
        "text_input.cc",
        "text_output.cc",
    ],
    hdrs = [
        "text.h",
        "text_input.h",
        "text_output.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "text_test",
    size = "small",
    srcs = ["text_test.cc"],
    tags = ["asan"],
    deps = [
        ":text",
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "number",
    srcs = [
        "number.cc",
        "number_text.cc",
        "short_decimal.h",
    ],
    hdrs = [
        "number.h",
        "number_text.h",
    ],
    deps = [
        ":text",
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_test(
    name = "number_test",
    size = "small",
    srcs = ["number_test.cc"],
    tags = ["asan"],
    deps = [
        ":number",
        "//base/testing:status_matchers",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "record_reader",
    srcs = ["nested_list.cc"],
    hdrs = [
        "nested_list.h",
        "record_reader.h",
    ],
    deps = [
        ":text",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "json",
    srcs = [
        "json_framer.cc",
        "json_reader.cc",
        "json_record.cc",
    ],
    hdrs = [
        "json_framer.h",
        "json_reader.h",
        "json_record.h",
    ],
    deps = [
        ":number",
        ":record_reader",
        ":text",
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@simdjson",  # keep
    ],
)

cc_library(
    name = "csv",
    srcs = [
        "csv_reader.cc",
        "csv_record.cc",
    ],
    hdrs = [
        "csv_reader.h",
        "csv_record.h",
    ],
    deps = [
        ":record_reader",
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

cc_test(
    name = "csv_test",
    size = "small",
    srcs = ["csv_test.cc"],
    tags = ["asan"],
    deps = [
        ":csv",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "npy_names",
    srcs = ["npy_names.cc"],
    hdrs = ["npy_names.h"],
    deps = [
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_library(
    name = "npy",
    srcs = [
        "npy.cc",
        "npy_header.cc",
    ],
    hdrs = [
        "npy.h",
        "npy_header.h",
    ],
    deps = [
        ":number",
        ":text",
        "//base:file",
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "npy_test",
    size = "small",
    srcs = ["npy_test.cc"],
    tags = ["asan"],
    deps = [
        ":npy",
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
