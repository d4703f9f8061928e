load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

larder_library(
    name = "backend",
    srcs = [
        "backend.cc",
        "row_kernels.cc",
        "row_kernels.h",
        "session.cc",
        "session.h",
        "stream.cc",
        "stream.h",
    ],
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":acl",
        "//base:status",
        "//device",
        "//device:context",
        "//device:kernels",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "acl",
    srcs = ["acl.cc"],
    hdrs = ["acl.h"],
    visibility = ["//device/ascend/testing:__pkg__"],
    deps = [
        "//base:shared_library",
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_test(
    name = "backend_test",
    size = "small",
    srcs = ["backend_test.cc"],
    data = FAKE_ACL_DATA,
    env = FAKE_ACL_ENV,
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":backend",
        "//base/testing",
        "//device/ascend/testing:control",
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",
    ],
)
