load("//base/build_defs:cc.bzl", "larder_library")

# Defines GetTableFiles(). This is the only target that uses the Arrow library.
larder_library(
    name = "files",
    srcs = [
        "arrow_calls.cc",
        "arrow_calls.h",
        "arrow_types.cc",
        "arrow_types.h",
        "columnar_reader.cc",
        "columnar_writer.cc",
        "csv_layout.cc",
        "csv_layout.h",
        "csv_reader.cc",
        "formats.h",
        "json_framer.cc",
        "json_framer.h",
        "json_reader.cc",
        "table_files.cc",
        "text_input.cc",
        "text_input.h",
        "text_writer.cc",
    ],
    implementation_deps = [
        "//base:file",
        "//base:status",
        "//flow/io/formats:text",
        "//flow/io/formats/arrow",
        "//flow/io/formats/json",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@arrow",
        "@icu",
        "@simdjson",
    ],
    visibility = [
        "//flow/io:__subpackages__",
        "//python:__subpackages__",
    ],
    deps = ["//flow/io/tables"],
)
