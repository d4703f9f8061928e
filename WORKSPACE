workspace(name = "larder")

load("//third_party:repositories.bzl", "larder_repositories")

larder_repositories()

register_toolchains("@larder_toolchain//:toolchain")
