load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "http",
    srcs = [
        "messages.cc",
        "session.cc",
    ],
    hdrs = [
        "handler.h",
        "messages.h",
        "session.h",
    ],
    implementation_deps = ["@boost"],
    visibility = ["//flow/serve:__subpackages__"],
    deps = [
        "//base/memory:memory_budget",
        "//flow/serve/net",
        "@abseil-cpp//absl/functional:any_invocable",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "session_test",
    size = "small",
    srcs = ["session_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":http",
        "//base/testing",
        "//flow/serve/client:http_client",
        "//flow/serve/net",
        "@abseil-cpp//absl/strings",
        "@cpp-httplib//:httplib",
        "@googletest//:gtest_main",
    ],
)
