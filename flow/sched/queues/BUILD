load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "queues",
    srcs = [
        "alarm.cc",
        "aligner.cc",
        "fan_in.cc",
        "fan_out.cc",
    ],
    hdrs = [
        "alarm.h",
        "aligner.h",
        "condition.h",
        "fan_in.h",
        "fan_out.h",
        "queue.h",
        "strand.h",
    ],
    visibility = ["//flow/sched:__subpackages__"],
    deps = [
        "//flow/sched:message",
        "//flow/sched:pipeline_spec",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "queues_test",
    size = "small",
    srcs = ["queues_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":queues",
        "//base/testing",
        "//flow/sched/testing:toys",
        "@googletest//:gtest_main",
    ],
)
