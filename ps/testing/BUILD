load("@rules_cc//cc:defs.bzl", "cc_library")

package(
    default_testonly = True,
    default_visibility = ["//ps:__subpackages__"],
)

cc_library(
    name = "rig",
    srcs = ["rig.cc"],
    hdrs = ["rig.h"],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//device",
        "//device/cpu:row_backend",
        "//device/sim:options",
        "//device/sim:row_backend",
        "//ps:row_cache",
        "//ps/store:memory_store",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "hooked_store",
    hdrs = ["hooked_store.h"],
    deps = [
        "//base:status",
        "//ps/store:row_store",
        "@abseil-cpp//absl/status",
    ],
)
