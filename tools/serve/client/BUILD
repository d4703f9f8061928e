load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//tools/bench:__subpackages__",
    "//tools/serve:__subpackages__",
])

cc_library(
    name = "http_client",
    srcs = ["http_client.cc"],
    hdrs = ["http_client.h"],
    deps = [
        "//base:file",
        "//base:status",
        "//tools/serve/http:connection",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "grpc_client",
    srcs = ["grpc_client.cc"],
    hdrs = ["grpc_client.h"],
    deps = [
        "//tools/serve/protocol:grpc_codec",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@grpc//:grpc++",
    ],
)
