load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

larder_library(
    name = "http",
    srcs = [
        "connection.cc",
        "listener.cc",
        "server.cc",
        "session.cc",
    ],
    hdrs = [
        "connection.h",
        "handler.h",
        "listener.h",
        "server.h",
        "session.h",
    ],
    visibility = [
        "//flow/serve:__subpackages__",
        "//tools:__pkg__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@cpp-httplib//:httplib",
        "@openssl//:crypto",
        "@openssl//:ssl",
    ],
)

larder_test(
    name = "server_test",
    size = "small",
    srcs = ["server_test.cc"],
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":http",
        "//base/testing",
        "//flow/serve/client:http_client",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
