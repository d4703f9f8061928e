load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "stage",
    srcs = [
        "batch_queue.cc",
        "head.cc",
        "merger.cc",
        "replica.cc",
        "router.cc",
        "stage.cc",
    ],
    hdrs = [
        "batch_queue.h",
        "head.h",
        "merger.h",
        "replica.h",
        "router.h",
        "stage.h",
    ],
    visibility = ["//flow/sched:__pkg__"],
    deps = [
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/sched:message",
        "//flow/sched:pipeline_spec",
        "//flow/sched/plugin:loader",
        "//flow/sched/queues",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_test(
    name = "stage_test",
    size = "small",
    srcs = ["stage_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":stage",
        "//base/testing",
        "//flow/sched/plugin:loader",
        "//flow/sched/queues",
        "//flow/sched/testing:toys",
        "@googletest//:gtest_main",
    ],
)
