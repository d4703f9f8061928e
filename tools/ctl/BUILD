load("//base/build_defs:cc.bzl", "larder_binary", "larder_library", "larder_test")

larder_library(
    name = "commands",
    srcs = [
        "cache_commands.cc",
        "devices_command.cc",
        "interruptible_work.cc",
        "interruptible_work.h",
        "model_command.cc",
        "named_store.cc",
        "named_store.h",
        "quantize_command.cc",
        "sample_flags.cc",
        "sample_flags.h",
        "size_command.cc",
        "store_commands.cc",
        "store_publish.cc",
        "table_flags.cc",
    ],
    hdrs = [
        "cache_commands.h",
        "devices_command.h",
        "model_command.h",
        "quantize_command.h",
        "size_command.h",
        "store_commands.h",
        "store_publish.h",
        "table_flags.h",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "//cache/compile:compile_cache",
        "//cache/compile:maintenance",
        "//device",
        "//device/cpu:backend",
        "//flow:signature",
        "//flow/io/batches",
        "//flow/io/formats:text",
        "//flow/io/row_files",
        "//flow/model",
        "//flow/model:runtime",
        "//flow/model/quantize",
        "//flow/model/service",
        "//flow/model/settings",
        "//flow/model/sizing",
        "//flow/model/store_jobs",
        "//ps/store",
        "//ps/store:driver",
        "//tools/cli",
        "//tools/flags",
        "//tools/flags:input_flags",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/time",
    ],
)

larder_test(
    name = "ctl_test",
    size = "small",
    srcs = ["ctl_test.cc"],
    data = ["//tools:larder-ctl"],
    deps = [
        "//base/testing",
        "//flow/synthetic:dlrm",
        "//tools/cli",
        "@abseil-cpp//absl/log:check",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "size_test",
    size = "small",
    srcs = ["size_test.cc"],
    data = ["//tools:larder-ctl"],
    deps = [
        "//base/numbers",
        "//flow/graph/testing:model_file",
        "//tools/run:run_fixture",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_binary(
    name = "signal_at_read.so",
    testonly = True,
    srcs = ["signal_at_read.cc"],
    linkshared = True,
)

larder_test(
    name = "store_test",
    size = "small",
    srcs = [
        "store_files_test.cc",
        "store_fixture.h",
        "store_test.cc",
    ],
    data = [
        ":signal_at_read.so",
        "//tools:larder-ctl",
    ],
    deps = [
        "//base/testing",
        "//flow/io/row_files:sample_files",
        "//flow/synthetic:dlrm",
        "//flow/synthetic:dlrm_files",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "//tools/run:run_fixture",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "store_soak_test",
    size = "large",
    srcs = ["store_soak_test.cc"],
    data = ["//tools:larder-ctl"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        "//base/testing",
        "//flow/synthetic:dlrm",
        "//flow/synthetic:dlrm_files",
        "//ps/testing:every_store",
        "//tools/run:run_fixture",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "shared_models_test",
    srcs = ["shared_models_test.cc"],
    tags = [
        "manual",
        "shared",
    ],
    deps = [
        "//base/testing",
        "//device/sim:backend",
        "//flow/io/formats/npy",
        "//flow/model/testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
