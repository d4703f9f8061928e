load("//base/build_defs:cc.bzl", "larder_binary", "larder_library", "larder_test")
load(":fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

package(
    default_testonly = True,
)

larder_library(
    name = "control",
    hdrs = ["control.h"],
    linkopts = ["-ldl"],
    visibility = ["//:__subpackages__"],
    deps = ["@abseil-cpp//absl/log:check"],
)

larder_binary(
    name = "libacl_rt.so",
    srcs = [
        "fake_acl.cc",
        "machine.cc",
        "machine.h",
    ],
    linkshared = True,
    visibility = ["//:__subpackages__"],
    deps = [
        ":control",
        "//device:context",
        "//device/cpu:host",
        "//device/sim:memory",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "fake_acl_test",
    size = "small",
    srcs = ["fake_acl_test.cc"],
    data = FAKE_ACL_DATA,
    env = FAKE_ACL_ENV,
    deps = [
        ":control",
        "//device/ascend:acl",
        "@googletest//:gtest_main",
    ],
)
