exports_files(
    [
        "bundle.sh",
        "libraries.sh",
        "notices.sh",
        "private_copies.sh",
    ],
    visibility = ["//:__subpackages__"],
)

sh_test(
    name = "dist_test",
    srcs = ["dist_test.sh"],
    args = [
        "$(rootpath //:dist)",
        "$(rootpath //tools/dev/consumers:model.onnx)",
        "$(rootpath //base:version.h)",
        "$(CC)",
    ],
    data = [
        "//:dist",
        "//base:version.h",
        "//tools/dev/consumers:model.onnx",
    ],
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)
