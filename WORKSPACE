workspace(name = "larder")

load("//third_party:libraries.bzl", "declare_repositories")
load("//third_party/conda:repository.bzl", "conda_repository")

declare_repositories(one_environment = True)

register_toolchains("@larder_toolchain//:toolchain")

# Installed only for the tests that need Python, which are all tagged `manual`.
conda_repository(
    name = "larder_peers",
    build_file = "//third_party:peers.BUILD",
    paths = [
        "bin/curl",
        "bin/python3",
    ],
    pins = "//third_party/environments:peers.txt",
)

# Installed only for the tests of the Python package's data frames.
conda_repository(
    name = "larder_frames",
    build_file = "//third_party:frames.BUILD",
    paths = ["bin/python3"],
    pins = "//third_party/environments:frames.txt",
)

# Installed only for the test that compiles the CUDA kernels.
conda_repository(
    name = "larder_nvrtc",
    build_file = "//third_party:cuda_nvrtc.BUILD",
    paths = [
        "lib/libnvrtc.so.13",
        "lib/libnvrtc-builtins.so.13.0",
    ],
    pins = "//third_party/environments:cuda_nvrtc.txt",
)

# Installed only when an archive or the Python package is made.
conda_repository(
    name = "larder_bundle",
    build_file = "//third_party:bundle.BUILD",
    paths = [
        "bin/patchelf",
        "bin/python3",
    ],
    pins = "//third_party/environments:bundle.txt",
)

# Clang and the linters. Installed only for clang-tidy, the sanitizers and fuzzing.
conda_repository(
    name = "larder_lint",
    build_file = "//third_party:clang.BUILD",
    paths = [
        "bin/clang-22",
        "bin/clang-tidy",
    ],
    pins = "//third_party/environments:lint.txt",
)

# What the Python package's extension module is compiled with.
conda_repository(
    name = "larder_nanobind",
    build_file = "//third_party:nanobind.BUILD",
    paths = [
        "lib/python3.12/site-packages/nanobind",
        "licenses",
    ],
    pins = "//third_party/environments:python.txt",
)

conda_repository(
    name = "larder_python",
    build_file = "//third_party:python.BUILD",
    paths = ["include/python3.12"],
    pins = "//third_party/environments:python.txt",
)

conda_repository(
    name = "larder_python311",
    build_file = "//third_party:python.BUILD",
    paths = ["include/python3.11"],
    pins = "//third_party/environments:python311.txt",
)
