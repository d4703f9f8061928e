load("@rules_cc//cc:defs.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = [
        "//flow:__subpackages__",
        "//tools:__subpackages__",
    ],
)

cc_library(
    name = "link",
    hdrs = ["link.h"],
    deps = [
        "//base/testing:temp_folder",
    ],
)
