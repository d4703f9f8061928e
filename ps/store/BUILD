load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

package(default_visibility = ["//visibility:private"])

cc_library(
    name = "row_store",
    srcs = ["row_store.cc"],
    hdrs = ["row_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//device:tensor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "memory_store",
    srcs = ["memory_store.cc"],
    hdrs = ["memory_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":row_store",
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "file_store",
    srcs = [
        "extent_reader.cc",
        "extent_reader.h",
        "file_store.cc",
    ],
    hdrs = ["file_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":row_store",
        "//base:file",
        "//base:rounding",
        "//base:status",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@liburing",
    ],
)

cc_library(
    name = "overlay_store",
    srcs = ["overlay_store.cc"],
    hdrs = ["overlay_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":row_store",
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "writable_tables",
    hdrs = ["writable_tables.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":row_store",
        "@abseil-cpp//absl/status:statusor",
    ],
)

# For those who implement a kind of store.
cc_library(
    name = "driver",
    srcs = [
        "generation.cc",
        "layer.cc",
        "manifest.cc",
    ],
    hdrs = [
        "driver.h",
        "generation.h",
        "layer.h",
        "manifest.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        ":row_store",
        ":writable_tables",
        "//base:sha256",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "store",
    srcs = [
        "catalog.cc",
        "catalog.h",
        "changed_ids.cc",
        "conflict_check.cc",
        "conflict_check.h",
        "copy_tables.cc",
        "copy_tables.h",
        "edit.cc",
        "edit.h",
        "history.cc",
        "import.cc",
        "layer_writer.cc",
        "layer_writer.h",
        "layered_rows.cc",
        "layered_rows.h",
        "lineage.cc",
        "lineage.h",
        "parent_choice.cc",
        "parent_choice.h",
        "store.cc",
        "update.cc",
    ],
    hdrs = [
        "history.h",
        "import.h",
        "store.h",
        "update.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":driver",
        ":row_store",
        ":writable_tables",
        "//base:status",
        "//ps/internal:hash",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_fuzz_test(
    name = "manifest_fuzz",
    srcs = ["manifest_fuzz.cc"],
    deps = [
        ":driver",
        "//base:sha256",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_test(
    name = "store_test",
    size = "medium",
    srcs = [
        "golden_test.cc",
        "random_history_test.cc",
        "rollback_contract.cc",
        "row_store_contract.cc",
        "store_contract.cc",
        "store_test.cc",
        "update_contract.cc",
    ],
    data = glob(["testdata/**"]),
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":driver",
        ":overlay_store",
        ":store",
        "//base:file",
        "//base/testing:status_matchers",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "//ps/testing:changes",
        "//ps/testing:every_store",
        "//ps/testing:records",
        "//ps/testing:valkey_server",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
