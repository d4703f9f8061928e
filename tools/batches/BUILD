load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

package(default_visibility = ["//tools:__subpackages__"])

cc_library(
    name = "batch",
    srcs = ["rows.cc"],
    hdrs = [
        "batch.h",
        "rows.h",
    ],
    deps = [
        "//device:tensor",
        "//flow:signature",
        "//tools/formats:record_reader",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "text_source",
    srcs = [
        "cell_feed.cc",
        "cell_feed.h",
        "column_binding.cc",
        "header_check.cc",
        "header_check.h",
        "list_column.cc",
        "list_column.h",
        "text_file.cc",
        "text_source.cc",
    ],
    hdrs = [
        "column_binding.h",
        "source_options.h",
        "text_file.h",
        "text_source.h",
    ],
    deps = [
        ":batch",
        "//base:file",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//tools/formats:csv",
        "//tools/formats:json",
        "//tools/formats:number",
        "//tools/formats:record_reader",
        "//tools/formats:text",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "csv_sink",
    srcs = ["csv_sink.cc"],
    hdrs = ["csv_sink.h"],
    deps = [
        ":batch",
        "//base:status",
        "//flow:signature",
        "//tools/formats:csv",
        "//tools/formats:number",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "json_sink",
    srcs = ["json_sink.cc"],
    hdrs = ["json_sink.h"],
    deps = [
        ":batch",
        "//base:status",
        "//flow:signature",
        "//tools/formats:json",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "text_batches_test",
    size = "small",
    srcs = [
        "csv_batches_test.cc",
        "json_batches_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":csv_sink",
        ":json_sink",
        ":text_source",
        "//base:file",
        "//base:status",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//tools/batches/testing:samples",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "text_fuzz_test",
    srcs = ["text_fuzz.cc"],
    deps = [
        ":text_source",
        "//tools/batches/testing:samples",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_library(
    name = "npy_batches",
    srcs = [
        "npy_sink.cc",
        "npy_source.cc",
    ],
    hdrs = [
        "npy_sink.h",
        "npy_source.h",
    ],
    deps = [
        ":batch",
        "//base:file",
        "//base:status",
        "//flow:signature",
        "//tools/formats:npy",
        "//tools/formats:npy_names",
        "//tools/formats:number",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_test(
    name = "npy_batches_test",
    size = "small",
    srcs = ["npy_batches_test.cc"],
    tags = ["asan"],
    deps = [
        ":npy_batches",
        "//base:file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//tools/batches/testing:samples",
        "//tools/formats:npy",
        "//tools/formats:npy_names",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "npy_fuzz_test",
    srcs = ["npy_fuzz.cc"],
    deps = [
        "//tools/batches/testing:samples",
        "//tools/formats:npy",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "open",
    srcs = ["open.cc"],
    hdrs = ["open.h"],
    deps = [
        ":batch",
        ":csv_sink",
        ":json_sink",
        ":npy_batches",
        ":text_source",
        "//base:file",
        "//base:status",
        "//flow:signature",
        "//tools/formats:npy_names",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "open_test",
    size = "small",
    srcs = ["open_test.cc"],
    deps = [
        ":open",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "read_ahead",
    srcs = ["read_ahead.cc"],
    hdrs = ["read_ahead.h"],
    deps = [
        ":batch",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_test(
    name = "read_ahead_test",
    size = "small",
    srcs = ["read_ahead_test.cc"],
    tags = ["tsan"],
    deps = [
        ":read_ahead",
        ":text_source",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//tools/batches/testing:samples",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "scoring_input",
    srcs = [
        "reshape_batch.cc",
        "reshape_batch.h",
        "scoring_input.cc",
    ],
    hdrs = ["scoring_input.h"],
    deps = [
        ":batch",
        ":open",
        ":text_source",
        "//base:file",
        "//base:status",
        "//base:system",
        "//device:tensor",
        "//flow:signature",
        "//flow/model",
        "//flow/sched:tensors",
        "//tools/formats:npy",
        "//tools/formats:number",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
