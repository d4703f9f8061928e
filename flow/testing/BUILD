load("//base/build_defs:cc.bzl", "larder_library")

package(
    default_testonly = True,
)

larder_library(
    name = "link",
    hdrs = ["link.h"],
    visibility = ["//flow:__subpackages__"],
    deps = ["//base/testing"],
)
