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
