load("//base/build_defs:cc.bzl", "larder_binary")

# The part of the package that links Arrow. The extension module loads it when it is first needed.
larder_binary(
    name = "_table_files.so",
    srcs = ["table_files.cc"],
    additional_linker_inputs = ["exports.lds"],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    visibility = [
        "//python:__subpackages__",
        "//tools/dev/wheel:__pkg__",
    ],
    deps = [
        "//flow/io/tables",
        "//flow/io/tables/files",
    ],
)
