load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA", "FAKE_ACL_ENV")

package(default_visibility = ["//visibility:private"])

cc_library(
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

cc_library(
    name = "session",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    deps = [
        ":acl",
        "//base:status",
        "//device:context",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = [
        ":session",
        "//base:status",
        "//device:context",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "row_kernels",
    srcs = ["row_kernels.cc"],
    hdrs = ["row_kernels.h"],
    deps = [
        ":stream",
        "//device:row_kernels",
    ],
)

cc_library(
    name = "backend",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":acl",
        ":row_kernels",
        ":session",
        ":stream",
        "//base:status",
        "//device",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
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
        "//base/testing:status_matchers",
        "//device/ascend/testing:control",
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "@googletest//:gtest_main",
    ],
)
