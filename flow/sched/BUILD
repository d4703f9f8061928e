load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")
load("//third_party:proto.bzl", "cc_proto")

package(default_visibility = [":__subpackages__"])

cc_library(
    name = "message",
    hdrs = [
        "message.h",
        "request.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//device:tensor",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "pipeline_spec",
    hdrs = [
        "pipeline_spec.h",
        "settings.h",
    ],
    visibility = ["//:__subpackages__"],
)

cc_library(
    name = "stats",
    hdrs = ["stats.h"],
    visibility = ["//:__subpackages__"],
)

cc_library(
    name = "queue",
    hdrs = ["queue.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":condition",
        ":message",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "condition",
    hdrs = ["condition.h"],
    deps = [
        ":message",
    ],
)

cc_library(
    name = "strand",
    hdrs = ["strand.h"],
)

cc_library(
    name = "pipeline_faults",
    hdrs = ["pipeline_faults.h"],
    deps = [
        ":message",
        ":pipeline_spec",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "stage_errors",
    hdrs = ["stage_errors.h"],
    visibility = ["//flow/model/service:__pkg__"],
    deps = [
        "//base:status",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "tensors",
    srcs = ["tensors.cc"],
    hdrs = ["tensors.h"],
    visibility = [
        "//flow:__subpackages__",
        "//tools/batches:__pkg__",
    ],
    deps = [
        "//device:tensor",
        "//flow:signature",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "alarm",
    srcs = ["alarm.cc"],
    hdrs = ["alarm.h"],
    deps = [
        ":condition",
        ":message",
    ],
)

cc_library(
    name = "aligner",
    srcs = ["aligner.cc"],
    hdrs = ["aligner.h"],
    deps = [
        ":message",
        ":pipeline_spec",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "fan_in",
    srcs = ["fan_in.cc"],
    hdrs = ["fan_in.h"],
    deps = [
        ":alarm",
        ":aligner",
        ":message",
        ":pipeline_spec",
        ":queue",
        ":strand",
    ],
)

cc_library(
    name = "fan_out",
    srcs = ["fan_out.cc"],
    hdrs = ["fan_out.h"],
    deps = [
        ":message",
        ":queue",
        ":strand",
    ],
)

cc_library(
    name = "merger",
    srcs = ["merger.cc"],
    hdrs = ["merger.h"],
    deps = [
        ":tensors",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "inbox",
    srcs = ["inbox.cc"],
    hdrs = ["inbox.h"],
    deps = [
        ":condition",
        ":merger",
        ":message",
        ":pipeline_spec",
    ],
)

cc_library(
    name = "router",
    srcs = ["router.cc"],
    hdrs = ["router.h"],
    deps = [
        ":message",
        ":pipeline_spec",
        ":stats",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

cc_library(
    name = "replica",
    srcs = ["replica.cc"],
    hdrs = ["replica.h"],
    deps = [
        ":inbox",
        ":merger",
        ":message",
        ":pipeline_spec",
        ":stats",
        "//base:status",
        "//flow/sched/plugin:model_proxy",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "stage",
    srcs = ["stage.cc"],
    hdrs = ["stage.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":fan_in",
        ":fan_out",
        ":message",
        ":pipeline_spec",
        ":queue",
        ":replica",
        ":router",
        ":stage_errors",
        ":stats",
        ":tensors",
        "//flow/sched/plugin:model_proxy",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "head",
    srcs = ["head.cc"],
    hdrs = ["head.h"],
    deps = [
        ":alarm",
        ":condition",
        ":fan_out",
        ":message",
        ":queue",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "check_spec",
    srcs = ["check_spec.cc"],
    hdrs = ["check_spec.h"],
    deps = [
        ":pipeline_spec",
        ":stage_errors",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "wiring",
    srcs = ["wiring.cc"],
    hdrs = ["wiring.h"],
    deps = [
        ":pipeline_spec",
        ":stage_errors",
        "//base:status",
        "//flow:signature",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "pipeline",
    srcs = ["pipeline.cc"],
    hdrs = ["pipeline.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":check_spec",
        ":condition",
        ":fan_in",
        ":head",
        ":message",
        ":pipeline_faults",
        ":pipeline_spec",
        ":queue",
        ":stage",
        ":stage_errors",
        ":stats",
        ":tensors",
        ":wiring",
        "//base:status",
        "//flow:signature",
        "//flow/sched/plugin:loader",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_proto(
    name = "pipeline_proto",
    src = "pipeline.proto",
)

cc_library(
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

cc_test(
    name = "sched_test",
    size = "small",
    srcs = [
        "parts_test.cc",
        "pipeline_file_test.cc",
        "pipeline_test.cc",
    ],
    data = ["testdata/version_1.txtpb"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":aligner",
        ":fan_in",
        ":merger",
        ":pipeline",
        ":pipeline_faults",
        ":pipeline_file",
        ":queue",
        ":router",
        ":stage",
        "//base:status",
        "//base/testing:status_matchers",
        "//flow/sched/plugin:loader",
        "//flow/sched/testing:toys",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "stress",
    testonly = True,
    srcs = ["stress_test.cc"],
    deps = [
        ":pipeline",
        ":pipeline_faults",
        "//flow/sched/testing:toys",
        "@googletest//:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "stress_test",
    tags = ["tsan"],
    deps = [
        ":stress",  # keep
        "@googletest//:gtest_main",  # keep
    ],
)

cc_test(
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
        ":check_spec",
        ":pipeline_file",
        ":wiring",
        "@abseil-cpp//absl/log:check",
    ],
)
