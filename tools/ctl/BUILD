load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//tools:__pkg__"])

cc_library(
    name = "model_command",
    srcs = [
        "devices_command.cc",
        "model_command.cc",
    ],
    hdrs = [
        "devices_command.h",
        "model_command.h",
    ],
    deps = [
        "//base:sizes",
        "//base:status",
        "//device",
        "//device/cpu:backend",
        "//flow:signature",
        "//flow/model",
        "//flow/model:runtime",
        "//tools/cli:command",
        "//tools/cli:output",
        "//tools/flags",
        "//tools/flags:backends",
        "//tools/formats:text",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "cache_commands",
    srcs = ["cache_commands.cc"],
    hdrs = ["cache_commands.h"],
    deps = [
        "//base:sizes",
        "//base:status",
        "//cache/compile:compile_cache",
        "//cache/compile:maintenance",
        "//tools/cli:command",
        "//tools/cli:output",
        "//tools/flags",
        "//tools/formats:text",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/time",
    ],
)

cc_test(
    name = "ctl_test",
    size = "small",
    srcs = ["ctl_test.cc"],
    data = ["//tools:larder-ctl"],
    deps = [
        "//base/testing:temp_folder",
        "//tools/cli:process",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "store_commands",
    srcs = [
        "generation_text.cc",
        "long_work.cc",
        "named_store.cc",
        "reader_warnings.cc",
        "reader_warnings.h",
        "store_commands.cc",
        "store_export.cc",
        "store_publish.cc",
        "table_flags.cc",
    ],
    hdrs = [
        "generation_text.h",
        "long_work.h",
        "named_store.h",
        "store_commands.h",
        "store_export.h",
        "store_publish.h",
        "table_flags.h",
    ],
    deps = [
        "//base:file",
        "//base:sizes",
        "//base:status",
        "//flow/model:runtime",
        "//ps/store",
        "//ps/store:driver",
        "//tools/cli:command",
        "//tools/cli:group_flag",
        "//tools/cli:interrupts",
        "//tools/cli:output",
        "//tools/cli:process",
        "//tools/flags",
        "//tools/flags:store_flags",
        "//tools/formats:npy",
        "//tools/formats:npy_names",
        "//tools/formats:text",
        "//tools/row_files",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/time",
    ],
)

cc_test(
    name = "store_test",
    size = "small",
    srcs = [
        "store_files_test.cc",
        "store_fixture.h",
        "store_test.cc",
    ],
    data = ["//tools:larder-ctl"],
    deps = [
        "//base/testing:status_matchers",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/testing:records",
        "//ps/testing:valkey_server",
        "//tools/row_files:sample_files",
        "//tools/run:run_fixture",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "store_soak_test",
    size = "large",
    srcs = ["store_soak_test.cc"],
    data = ["//tools:larder-ctl"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        "//base/testing:shared_models",
        "//base/testing:status_matchers",
        "//ps/testing:valkey_server",
        "//tools/run:run_fixture",
        "//tools/synthetic:dlrm",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "shared_models_test",
    srcs = ["shared_models_test.cc"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        "//base/testing:shared_models",
        "//base/testing:status_matchers",
        "//device/sim:backend",
        "//flow/model/testing:model_fixture",
        "//tools/formats:npy",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
