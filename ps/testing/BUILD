load("//base/build_defs:cc.bzl", "larder_library")

package(
    default_testonly = True,
)

larder_library(
    name = "rig",
    srcs = ["rig.cc"],
    hdrs = ["rig.h"],
    visibility = ["//ps:__pkg__"],
    deps = [
        "//base:status",
        "//base:thread_pool",
        "//device",
        "//device/ascend:backend",
        "//device/cpu:row_backend",
        "//device/sim:row_backend",
        "//device/sim:simulator",
        "//ps:row_cache",
        "//ps/store:memory_store",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "plain_table",
    srcs = ["plain_table.cc"],
    hdrs = ["plain_table.h"],
    visibility = ["//ps:__pkg__"],
    deps = [
        ":rows",
        "//device:update_row",
        "//ps:embeddings",
        "//ps:table",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "rows",
    srcs = ["records.cc"],
    hdrs = [
        "hooked_store.h",
        "map_store.h",
        "records.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//base:status",
        "//base/testing",
        "//ps:table",
        "//ps/store:file_store",
        "//ps/store:memory_store",
        "//ps/store:row_store",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "every_store",
    srcs = [
        "certificates.cc",
        "changes.cc",
        "every_store.cc",
        "valkey_server.cc",
    ],
    hdrs = [
        "certificates.h",
        "changes.h",
        "every_store.h",
        "valkey_server.h",
    ],
    data = ["@valkey//:bin/valkey-server"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":rows",
        "//base:file",
        "//base:status",
        "//base/testing",
        "//ps/store",
        "//ps/store:row_store",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "//ps/store/valkey:client",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@openssl//:crypto",
    ],
)
