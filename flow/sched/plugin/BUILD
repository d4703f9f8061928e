load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

exports_files(
    ["loader_api.h"],
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "loader_api",
    hdrs = ["loader_api.h"],
    visibility = ["//visibility:public"],
    deps = [
        "@dlpack",
    ],
)

cc_library(
    name = "convert",
    srcs = ["convert.cc"],
    hdrs = ["convert.h"],
    deps = [
        ":loader_api",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/sched:message",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "model_proxy",
    hdrs = ["model_proxy.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//flow:signature",
        "//flow/sched:message",
    ],
)

cc_library(
    name = "model_queues",
    srcs = ["model_queues.cc"],
    hdrs = ["model_queues.h"],
    deps = [
        ":convert",
        ":loader_api",
        "//base:status",
        "//flow:signature",
        "//flow/sched:message",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "loader",
    srcs = [
        "loader.cc",
        "loaders.cc",
    ],
    hdrs = [
        "loader.h",
        "loaders.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":convert",
        ":loader_api",
        ":model_proxy",
        ":model_queues",
        "//base:file",
        "//base:shared_library",
        "//base:status",
        "//flow/sched:pipeline_spec",
        "//flow/sched:queue",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "function_loader",
    srcs = ["function_loader.cc"],
    hdrs = ["function_loader.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":convert",
        ":loader",
        ":loader_api",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/sched:message",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_binary(
    name = "libexample.so",
    srcs = ["example.c"],
    linkshared = True,
    visibility = ["//:__subpackages__"],
    deps = [
        ":loader_api",
    ],
)

cc_test(
    name = "loader_test",
    size = "small",
    srcs = ["loader_test.cc"],
    data = [":libexample.so"],
    tags = ["asan"],
    deps = [
        ":convert",
        ":loader",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "//flow/sched:pipeline",
        "//flow/sched/testing:toys",
        "@googletest//:gtest_main",
    ],
)
