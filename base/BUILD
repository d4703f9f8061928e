load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    # For every library, since all depend on this one. Before glibc 2.34, threads are not in libc.
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:cord",
    ],
)

cc_test(
    name = "status_test",
    size = "small",
    srcs = ["status_test.cc"],
    deps = [
        ":status",
        "//base/testing:status_matchers",
        "@abseil-cpp//absl/strings:cord",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "file",
    srcs = [
        "atomic_file.cc",
        "file.cc",
        "file_faults.cc",
        "path.cc",
    ],
    hdrs = [
        "atomic_file.h",
        "file.h",
        "file_faults.h",
        "path.h",
    ],
    deps = [
        ":status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "file_test",
    size = "small",
    srcs = ["file_test.cc"],
    tags = ["asan"],
    deps = [
        ":file",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
    deps = [
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

cc_test(
    name = "thread_pool_test",
    size = "small",
    srcs = ["thread_pool_test.cc"],
    tags = ["tsan"],
    deps = [
        ":thread_pool",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "floats",
    hdrs = ["floats.h"],
)

cc_library(
    name = "rounding",
    hdrs = ["rounding.h"],
)

cc_library(
    name = "sha1",
    srcs = ["sha1.cc"],
    hdrs = ["sha1.h"],
    deps = [
        ":file",
        ":status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@openssl//:crypto",
    ],
)

cc_library(
    name = "sha256",
    srcs = ["sha256.cc"],
    hdrs = ["sha256.h"],
    deps = [
        ":file",
        ":status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@openssl//:crypto",
    ],
)

cc_test(
    name = "sha256_test",
    size = "small",
    srcs = ["sha256_test.cc"],
    deps = [
        ":sha256",
        "//base/testing:status_matchers",
        "//base/testing:temp_folder",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "shared_library",
    srcs = ["shared_library.cc"],
    hdrs = ["shared_library.h"],
    linkopts = ["-ldl"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "shared_library_test",
    size = "small",
    srcs = ["shared_library_test.cc"],
    deps = [
        ":shared_library",
        "//base/testing:status_matchers",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "sizes",
    srcs = ["sizes.cc"],
    hdrs = ["sizes.h"],
    deps = [
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_test(
    name = "sizes_test",
    size = "small",
    srcs = ["sizes_test.cc"],
    deps = [
        ":sizes",
        "//base/testing:status_matchers",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "system",
    srcs = ["system.cc"],
    hdrs = ["system.h"],
    deps = [
        ":file",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "system_test",
    size = "small",
    srcs = ["system_test.cc"],
    deps = [
        ":system",
        "//base/testing:temp_folder",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "trace",
    srcs = ["trace.cc"],
    hdrs = ["trace.h"],
)

cc_test(
    name = "trace_test",
    size = "small",
    srcs = ["trace_test.cc"],
    deps = [
        ":trace",
        "@googletest//:gtest_main",
    ],
)
