load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")
load("//third_party:proto.bzl", "cc_proto")

larder_library(
    name = "pipeline",
    srcs = ["pipeline.cc"],
    hdrs = ["pipeline.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":message",
        ":pipeline_spec",
        "//base:status",
        "//flow:signature",
        "//flow/sched/plugin:loader",
        "//flow/sched/queues",
        "//flow/sched/stage",
        "@abseil-cpp//absl/status:statusor",
    ],
)

larder_library(
    name = "pipeline_file",
    srcs = ["pipeline_file.cc"],
    hdrs = ["pipeline_file.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":pipeline_proto",
        ":pipeline_spec",
        "//base:file",
        "//base:status",
        "//flow:links",
        "//flow:text_format",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "message",
    hdrs = [
        "message.h",
        "request.h",
        "stats.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

larder_library(
    name = "pipeline_spec",
    srcs = [
        "check_spec.cc",
        "wiring.cc",
    ],
    hdrs = [
        "check_spec.h",
        "pipeline_spec.h",
        "settings.h",
        "stage_errors.h",
        "wiring.h",
    ],
    visibility = ["//flow:__subpackages__"],
    deps = [
        "//base:status",
        "//flow:signature",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_proto(
    name = "pipeline_proto",
    src = "pipeline.proto",
)

larder_test(
    name = "sched_test",
    size = "small",
    srcs = [
        "pipeline_file_test.cc",
        "pipeline_test.cc",
    ],
    data = ["testdata/version_1.txtpb"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":pipeline",
        ":pipeline_file",
        "//base:status",
        "//base/testing",
        "//flow/sched/testing:toys",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_library(
    name = "stress",
    testonly = True,
    srcs = ["stress_test.cc"],
    deps = [
        ":pipeline",
        "//flow/sched/testing:toys",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

larder_test(
    name = "stress_test",
    tags = ["tsan"],
    deps = [
        ":stress",  # keep
        "@googletest//:gtest_main",  # keep
    ],
)

larder_test(
    name = "soak_test",
    size = "large",
    env = {"STRESS_REQUESTS": "1000000"},
    tags = ["manual"],
    deps = [
        ":stress",  # keep
        "@googletest//:gtest_main",  # keep
    ],
)

cc_fuzz_test(
    name = "pipeline_file_fuzz",
    srcs = ["pipeline_file_fuzz.cc"],
    seeds = ["testdata/version_1.txtpb"],
    deps = [
        ":pipeline_file",
        ":pipeline_spec",
        "@abseil-cpp//absl/log:check",
    ],
)
