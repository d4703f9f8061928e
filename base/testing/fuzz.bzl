"""Fuzz targets: a test that replays stored inputs, and a libFuzzer binary that finds new ones."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

def cc_fuzz_test(name, srcs, deps = [], seeds = []):
    """Declares a test, tagged `asan`, that feeds the seeds and the stored corpus to a fuzz target.

    The corpus is the file `testdata/NAME.corpus.gz`, which has one input on each line, in
    hexadecimal. `tools/dev/fuzz/run` extends it, using the manual binary `NAME_libfuzzer`.

    Args:
      name: The test's name.
      srcs: Sources that define the functions of `base/testing/fuzz.h`.
      deps: Their dependencies.
      seeds: Files that are valid inputs, besides those from `larder::FuzzSeeds`.
    """
    corpus = name + ".corpus"
    native.genrule(
        name = name + "_corpus",
        testonly = True,
        srcs = ["testdata/{}.gz".format(corpus)],
        outs = [corpus],
        cmd = "gzip --decompress <$< >$@",
    )
    cc_test(
        name = name,
        size = "small",
        srcs = srcs,
        args = ["--corpus=$(rootpath {})".format(corpus)] + ["$(rootpath {})".format(seed) for seed in seeds],
        data = [corpus] + seeds,
        tags = ["asan", "fuzz"],
        deps = deps + [Label("//base/testing:fuzz_replay")],
    )
    cc_binary(
        name = name + "_libfuzzer",
        testonly = True,
        srcs = srcs,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = deps + [Label("//base/testing:fuzz")],
    )
