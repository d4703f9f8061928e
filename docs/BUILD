exports_files(glob(["**/*.md"]))

filegroup(
    name = "pages",
    srcs = glob(["**/*.md"]),
    visibility = ["//tools/dev/doc_commands:__pkg__"],
)
