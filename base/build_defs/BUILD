# See cc.bzl.
config_setting(
    name = "unity",
    define_values = {"larder_unity": "true"},
    visibility = ["//:__subpackages__"],
)
