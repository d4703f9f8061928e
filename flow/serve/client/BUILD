load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "grpc_client",
    srcs = ["grpc_client.cc"],
    hdrs = ["grpc_client.h"],
    visibility = [
        "//flow/serve:__subpackages__",
        "//tools/bench/serve:__pkg__",
    ],
    deps = [
        "//flow/serve/protocol:grpc_codec",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@grpc//:grpc++",
    ],
)

larder_library(
    name = "http_client",
    srcs = ["http_client.cc"],
    hdrs = ["http_client.h"],
    visibility = [
        "//flow/serve:__subpackages__",
        "//tools/bench:__subpackages__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)
