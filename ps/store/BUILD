load("//base/build_defs:cc.bzl", "larder_library", "larder_test")
load("//base/testing:fuzz.bzl", "cc_fuzz_test")

larder_library(
    name = "row_store",
    srcs = ["row_store.cc"],
    hdrs = ["row_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:status",
        "//device:row_format",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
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

larder_library(
    name = "converted_store",
    srcs = ["converted_store.cc"],
    hdrs = ["converted_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":row_store",
        "//base:status",
        "//device:row_format",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "extent_reader",
    srcs = ["extent_reader.cc"],
    hdrs = ["extent_reader.h"],
    visibility = [
        "//flow/model/tables:__pkg__",
        "//ps/store/flat:__pkg__",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//base/numbers",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@liburing",
    ],
)

larder_library(
    name = "file_store",
    srcs = ["file_store.cc"],
    hdrs = ["file_store.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":extent_reader",
        ":row_store",
        "//base:file",
        "//base:status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

larder_library(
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

larder_library(
    name = "store",
    srcs = [
        "generations/catalog.cc",
        "generations/catalog.h",
        "generations/changed_ids.cc",
        "generations/conflict_check.cc",
        "generations/conflict_check.h",
        "generations/copy_tables.cc",
        "generations/copy_tables.h",
        "generations/edit.cc",
        "generations/edit.h",
        "generations/layer_writer.cc",
        "generations/layer_writer.h",
        "generations/layered_rows.cc",
        "generations/layered_rows.h",
        "generations/lineage.cc",
        "generations/lineage.h",
        "generations/parent_choice.cc",
        "generations/parent_choice.h",
        "history.cc",
        "import.cc",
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
        "//base/numbers",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

larder_library(
    name = "writable_tables",
    hdrs = ["writable_tables.h"],
    visibility = [
        "//flow/model/train:__pkg__",
        "//ps:__subpackages__",
    ],
    deps = [
        ":row_store",
        "@abseil-cpp//absl/status:statusor",
    ],
)

# For those who implement a kind of store.
larder_library(
    name = "driver",
    srcs = [
        "generation.cc",
        "generations/layer.cc",
        "generations/manifest.cc",
    ],
    hdrs = [
        "driver.h",
        "generation.h",
        "generations/layer.h",
        "generations/manifest.h",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        ":row_store",
        ":writable_tables",
        "//base:digest",
        "//base:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_fuzz_test(
    name = "manifest_fuzz",
    srcs = ["generations/manifest_fuzz.cc"],
    deps = [
        ":driver",
        "//base:digest",
        "@abseil-cpp//absl/log:check",
    ],
)

larder_test(
    name = "store_test",
    size = "medium",
    srcs = [
        "extent_reader_test.cc",
        "generations/golden_test.cc",
        "generations/random_history_test.cc",
        "generations/rollback_contract.cc",
        "generations/update_contract.cc",
        "row_store_contract.cc",
        "store_contract.cc",
        "store_test.cc",
    ],
    data = glob(["testdata/**"]),
    tags = [
        "asan",
        "tsan",
    ],
    deps = [
        ":driver",
        ":extent_reader",
        ":overlay_store",
        ":store",
        "//base:file",
        "//base:status",
        "//base/testing",
        "//ps/store/rocksdb",
        "//ps/store/valkey",
        "//ps/testing:every_store",
        "//ps/testing:rows",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

larder_library(
    name = "staged_rows",
    srcs = ["staged_rows.cc"],
    hdrs = ["staged_rows.h"],
    visibility = ["//ps/internal/tables:__pkg__"],
    deps = [
        ":row_store",
        "//base:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/types:span",
    ],
)
