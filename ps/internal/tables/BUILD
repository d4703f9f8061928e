load("//base/build_defs:cc.bzl", "larder_library")

larder_library(
    name = "tables",
    srcs = [
        "cache_state.cc",
        "lease_state.cc",
        "step_runner.cc",
        "table_set.cc",
        "table_state.cc",
    ],
    hdrs = [
        "cache_state.h",
        "lease_state.h",
        "step_runner.h",
        "table_set.h",
        "table_state.h",
    ],
    visibility = ["//ps:__pkg__"],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//base/concurrency",
        "//base/numbers",
        "//device:context",
        "//device:kernels",
        "//device:update_row",
        "//ps:table",
        "//ps/internal",
        "//ps/internal/cache",
        "//ps/internal/resident",
        "//ps/internal/update",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
