"""Fuzz targets that run briefly as ordinary tests."""

load("@rules_cc//cc:defs.bzl", "cc_test")

def cc_fuzz_test(name, srcs, deps = [], seeds = [], data = [], tags = [], size = "small", **kwargs):
    """Declares a test, tagged `asan`, that feeds mutated seeds to `LLVMFuzzerTestOneInput`.

    It runs for a second; `--test_arg=--seconds=N` and `--test_arg=--seed=N` change that.

    Args:
      name: The test's name.
      srcs: Sources that define the functions of `base/testing/fuzz.h`.
      deps: Their dependencies.
      seeds: Files to mutate, besides the inputs from `larder::FuzzSeeds`.
      data: Other files that the test reads.
      tags: Further tags.
      size: As for any test.
      **kwargs: Passed to `cc_test`.
    """
    cc_test(
        name = name,
        size = size,
        srcs = srcs,
        args = ["$(rootpaths {})".format(seed) for seed in seeds],
        data = data + seeds,
        tags = tags + ["asan"],
        deps = deps + [Label("//base/testing:fuzz")],
        **kwargs
    )
