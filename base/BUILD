load("//base/build_defs:cc.bzl", "larder_library", "larder_test")

package(
    default_visibility = ["//:__subpackages__"],
)

exports_files(["version.h"])

larder_library(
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

larder_library(
    name = "borrowed_threads",
    srcs = ["borrowed_threads.cc"],
    hdrs = ["borrowed_threads.h"],
    visibility = ["//:__subpackages__"],
    deps = ["@abseil-cpp//absl/functional:function_ref"],
)

larder_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    implementation_deps = [":borrowed_threads"],
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
    deps = ["@abseil-cpp//absl/functional:function_ref"],
)

larder_library(
    name = "file",
    srcs = [
        "atomic_file.cc",
        "file.cc",
        "file_faults.cc",
        "folder.cc",
        "new_folder.cc",
        "path.cc",
        "work_folder.cc",
    ],
    hdrs = [
        "atomic_file.h",
        "file.h",
        "file_faults.h",
        "folder.h",
        "new_folder.h",
        "path.h",
        "work_folder.h",
    ],
    implementation_deps = [":write_behind"],
    deps = [
        ":status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "write_behind",
    hdrs = ["write_behind.h"],
)

larder_library(
    name = "digest",
    srcs = [
        "sha1.cc",
        "sha256.cc",
    ],
    hdrs = [
        "sha1.h",
        "sha256.h",
    ],
    deps = [
        ":file",
        ":status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@openssl//:crypto",
    ],
)

larder_library(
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

larder_library(
    name = "system",
    srcs = ["system.cc"],
    hdrs = [
        "system.h",
        "version.h",
    ],
    deps = [
        ":file",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
    name = "trace",
    srcs = ["trace.cc"],
    hdrs = ["trace.h"],
)

larder_test(
    name = "status_test",
    size = "small",
    srcs = ["status_test.cc"],
    deps = [
        ":status",
        "//base/testing",
        "@abseil-cpp//absl/strings:cord",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "file_test",
    size = "small",
    srcs = ["file_test.cc"],
    tags = ["asan"],
    deps = [
        ":file",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "thread_pool_test",
    size = "small",
    srcs = ["thread_pool_test.cc"],
    tags = ["tsan"],
    deps = [
        ":borrowed_threads",
        ":thread_pool",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "sha256_test",
    size = "small",
    srcs = ["sha256_test.cc"],
    deps = [
        ":digest",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "shared_library_test",
    size = "small",
    srcs = ["shared_library_test.cc"],
    deps = [
        ":shared_library",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "system_test",
    size = "small",
    srcs = ["system_test.cc"],
    deps = [
        ":system",
        "//base/testing",
        "@googletest//:gtest_main",
    ],
)

larder_test(
    name = "trace_test",
    size = "small",
    srcs = ["trace_test.cc"],
    deps = [
        ":trace",
        "@googletest//:gtest_main",
    ],
)
