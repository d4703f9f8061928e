load("//base/build_defs:cc.bzl", "larder_binary", "larder_test")
load("//device/ascend/testing:fake_acl.bzl", "FAKE_ACL_DATA")
load("//tools/dev/bundle:bundle.bzl", "bundle")

package(
    default_testonly = True,
)

bundle(
    name = "archive",
    binaries = [":larder-device-check"],
    folder = "larder-device-check",
    visibility = ["//tools:__pkg__"],
)

larder_binary(
    name = "larder-device-check",
    srcs = [
        "benchmark.cc",
        "checks.h",
        "contract_check.cc",
        "inference.cc",
        "main.cc",
        "models_check.cc",
        "results.h",
        "tables_check.cc",
    ],
    # What it times is in libraries.
    copts = ["-O0"],
    deps = [
        "//base:file",
        "//base:status",
        "//base:system",
        "//device/cpu:backend",
        "//device/testing:compute_kernels_contract",  # keep
        "//device/testing:context_contract",  # keep
        "//device/testing:contract",
        "//device/testing:row_kernels_contract",  # keep
        "//flow/io/formats:text",
        "//flow/io/formats/npy",
        "//flow/model:runtime",
        "//flow/reference:tolerance",
        "//flow/synthetic:dlrm",
        "//ps:embeddings",
        "//ps:row_cache",
        "//ps/store:memory_store",
        "//tools/bench/harness",
        "//tools/cli",
        "//tools/flags",
        "@abseil-cpp//absl/flags:flag",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest",
    ],
)

sh_test(
    name = "archive_test",
    srcs = ["archive_test.sh"],
    args = ["$(rootpath :archive)"],
    data = FAKE_ACL_DATA + [
        ":archive",
        "//device/cuda/testing:doubles",
    ],
)

larder_test(
    name = "cuda_run_test",
    srcs = ["cuda_run_test.cc"],
    data = ["//device/cuda/testing:doubles"],
    deps = [
        "//base/testing",
        "//flow/reference:tolerance",
        "//flow/synthetic:dlrm",
        "//flow/synthetic:dlrm_files",
        "//tools/run:run_fixture",
        "@googletest//:gtest_main",  # keep
    ],
)

sh_test(
    name = "shared_models_test",
    srcs = ["shared_models_test.sh"],
    args = [
        "$(rootpath :larder-device-check)",
        "$(rootpath //tools:larder-ctl)",
    ],
    data = [
        ":larder-device-check",
        "//device/cuda/testing:doubles",
        "//tools:larder-ctl",
    ],
    env = {"LD_LIBRARY_PATH": "device/cuda/testing/lib"},
    tags = [
        "manual",
        "shared",
    ],
)
