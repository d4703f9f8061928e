load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "executor",
    srcs = [
        "executable.cc",
        "frame.cc",
        "frame.h",
        "initialize.cc",
        "initialize.h",
        "interpreter.cc",
        "interpreter.h",
        "lookups/checked_lookup.cc",
        "lookups/checked_lookup.h",
        "lookups/lookup_shard.cc",
        "lookups/lookup_shard.h",
        "lookups/lookup_stage.cc",
        "lookups/lookup_stage.h",
        "run_state.cc",
        "run_state.h",
        "scratch_buffers.cc",
        "scratch_buffers.h",
        "tile_runner.cc",
        "tile_runner.h",
    ],
    hdrs = [
        "executable.h",
        "id_tap.h",
        "lookups/row_source.h",
        "machine.h",
        "run_control.h",
        "weight_reader.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:status",
        "//base:system",
        "//base:thread_pool",
        "//base:trace",
        "//base/concurrency",
        "//base/numbers",
        "//device",
        "//device:context",
        "//device:kernels",
        "//device:pooler",
        "//device:tensor",
        "//flow:signature",
        "//flow/program",
        "//flow/program:program_proto",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "executable_test",
    size = "small",
    srcs = ["executable_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":executor",
        "//base/testing",
        "//device/cpu:backend",
        "//device/sim:backend",
        "//flow:signature",
        "//flow/program/testing",
        "@googletest//:gtest_main",
    ],
)

cc_fuzz_test(
    name = "program_fuzz",
    srcs = ["program_fuzz.cc"],
    deps = [
        "//device/cpu:backend",
        "//device/sim:backend",
        "//flow/program",
        "//flow/program/testing",
        "@abseil-cpp//absl/log:check",
    ],
)
