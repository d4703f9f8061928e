exports_files(glob(["**/*.md"]))

filegroup(
    name = "pages",
    srcs = glob([
        "**/*.md",
        "**/*.svg",
    ]),
    visibility = [
        "//:__pkg__",
        "//tools/dev/doc_commands:__pkg__",
    ],
)
