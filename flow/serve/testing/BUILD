load("//base/build_defs:cc.bzl", "larder_library")

package(
    default_testonly = True,
)

larder_library(
    name = "models",
    srcs = ["models.cc"],
    hdrs = ["models.h"],
    visibility = ["//flow/serve:__subpackages__"],
    deps = [
        "//base/testing",
        "//flow/graph/testing:model_file",
        "//flow/model/service",
        "//flow/serve/protocol",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "server_fixture",
    hdrs = ["server_fixture.h"],
    visibility = ["//flow/serve:__subpackages__"],
    deps = [
        ":models",
        "//base/testing",
        "//flow/serve:server",
        "//flow/serve/client:grpc_client",
        "//flow/serve/client:http_client",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)
