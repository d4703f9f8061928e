load("@larder_toolchain//:prefix.bzl", "PREFIX")
load("//base/build_defs:cc.bzl", "larder_binary", "larder_library", "larder_test")
load("//device/cuda:embed.bzl", "embed_files")
load(":links.bzl", "links")

package(
    default_testonly = True,
)

larder_library(
    name = "control",
    hdrs = ["control.h"],
    visibility = ["//device/cuda:__pkg__"],
)

# A test that has this as data finds it with LD_LIBRARY_PATH=device/cuda/testing/lib.
links(
    name = "doubles",
    names = [
        "lib/libcublas.so.13",
        "lib/libcuda.so.1",
        "lib/libnvrtc.so.13",
    ],
    target = ":libcuda_double.so",
    visibility = ["//:__subpackages__"],
)

embed_files(
    name = "prelude",
    srcs = [
        "host_prelude.cuh",
        "module_interface.h",
    ],
)

larder_binary(
    name = "libcuda_double.so",
    srcs = [
        "cublas.cc",
        "driver.cc",
        "grid.cc",
        "grid.h",
        "machine.cc",
        "machine.h",
        "memory.cc",
        "memory.h",
        "module_interface.h",
        "modules.cc",
        "nvrtc.cc",
        ":prelude",
    ],
    # It stands for libraries that are built elsewhere, and the sanitizers cannot follow its fibres.
    copts = [
        "-O2",
        "-fno-sanitize=all",
        "-fno-semantic-interposition",
    ],
    linkshared = True,
    local_defines = ['LARDER_HOST_COMPILER=\\"{}/bin/x86_64-conda-linux-gnu-gcc\\"'.format(PREFIX)],
    deps = [
        ":control",
        "//base/numbers",
        "@cuda",
    ],
)

larder_test(
    name = "rules_test",
    srcs = ["rules_test.cc"],
    data = [":doubles"],
    env = {"LD_LIBRARY_PATH": "device/cuda/testing/lib"},
    deps = [
        ":control",
        "//base/testing",
        "//device/cuda:compiler",
        "//device/cuda:driver",
        "@cuda",
        "@googletest//:gtest_main",
    ],
)
