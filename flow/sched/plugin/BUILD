load("//base/build_defs:cc.bzl", "larder_binary", "larder_library", "larder_test")

larder_library(
    name = "loader_api",
    hdrs = ["loader_api.h"],
    visibility = ["//visibility:public"],
    deps = ["@dlpack"],
)

larder_library(
    name = "function_loader",
    srcs = ["function_loader.cc"],
    hdrs = ["function_loader.h"],
    visibility = ["//visibility:public"],
    deps = [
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

larder_library(
    name = "loader",
    srcs = [
        "convert.cc",
        "loader.cc",
        "loaders.cc",
        "model_queues.cc",
        "model_queues.h",
    ],
    hdrs = [
        "convert.h",
        "loader.h",
        "loaders.h",
        "model_proxy.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//flow:__subpackages__"],
    deps = [
        ":loader_api",
        "//base:file",
        "//base:shared_library",
        "//base:status",
        "//device:tensor",
        "//flow:signature",
        "//flow/sched:message",
        "//flow/sched:pipeline_spec",
        "//flow/sched/queues",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

exports_files(
    ["loader_api.h"],
    visibility = ["//:__pkg__"],
)

larder_binary(
    name = "libexample.so",
    srcs = ["example.c"],
    linkshared = True,
    visibility = ["//:__subpackages__"],
    deps = [":loader_api"],
)

larder_test(
    name = "loader_test",
    size = "small",
    srcs = ["loader_test.cc"],
    data = [":libexample.so"],
    tags = ["asan"],
    deps = [
        ":loader",
        "//base/testing",
        "//flow/sched:pipeline",
        "//flow/sched/testing:toys",
        "@googletest//:gtest_main",
    ],
)
