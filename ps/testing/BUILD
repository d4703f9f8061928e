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
        "//device/ascend:backend",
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

cc_library(
    name = "records",
    srcs = ["records.cc"],
    hdrs = ["records.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:status",
        "//base/testing:temp_folder",
        "//ps/internal:row_values",
        "//ps/store:file_store",
        "//ps/store:memory_store",
        "//ps/store:row_store",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "changes",
    srcs = ["changes.cc"],
    hdrs = ["changes.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":records",
        "//base:status",
        "//ps/store",
        "//ps/store:row_store",
    ],
)

cc_library(
    name = "valkey_server",
    srcs = ["valkey_server.cc"],
    hdrs = ["valkey_server.h"],
    data = ["@valkey//:bin/valkey-server"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:file",
        "//base/testing:temp_folder",
        "//ps/store/valkey:client",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "every_store",
    srcs = ["every_store.cc"],
    hdrs = ["every_store.h"],
    deps = [
        ":changes",
        ":records",
        ":valkey_server",
        "//base:status",
        "//base/testing:temp_folder",
        "//ps/store",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "plain_table",
    srcs = ["plain_table.cc"],
    hdrs = ["plain_table.h"],
    deps = [
        ":records",
        "//device:update_row",
        "//ps:embeddings",
        "//ps:optimizer",
        "//ps/internal:row_values",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "map_store",
    hdrs = ["map_store.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:status",
        "//ps/store:row_store",
    ],
)
