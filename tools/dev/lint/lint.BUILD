exports_files([
    "bin/clang-22",
    "bin/clang-tidy",
])
