load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "grpc",
    srcs = [
        "call.cc",
        "call.h",
        "metadata.cc",
        "metadata.h",
        "session.cc",
    ],
    hdrs = [
        "handler.h",
        "session.h",
    ],
    visibility = ["//flow/serve:__subpackages__"],
    deps = [
        "//flow/io/formats:text",
        "//flow/serve/net",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:any_invocable",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
        "@nghttp2",
    ],
)

larder_test(
    name = "session_test",
    size = "small",
    srcs = ["session_test.cc"],
    tags = ["asan"],
    deps = [
        ":grpc",
        "//base/testing",
        "//flow/serve/client:grpc_client",
        "//flow/serve/client:http_client",
        "//flow/serve/net",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
