import unittest

import pages

PAGE = """Text that mentions `larder-run --prose`.

<!-- setup: mkdir in -->
```sh
larder-serve model.onnx \\
  --model-name=a  # --comment
larder-serve --model_repository=models &
echo 1 | bazel-bin/tools/larder-run --input=- | sort --unique
```

<!-- not run: it needs a GPU -->
```sh
tools/bazel run //tools:larder-bench -- --threads=2
tools/bazel test //ps/store //:dist //...
```

```text
larder-ctl model MODEL.onnx [--device=NAME]
```

    larder-train model.onnx \\
      --label=clicked
"""


class PagesTest(unittest.TestCase):
    blocks = pages.read_blocks(PAGE)

    def test_runs_setups_and_unmarked_shell_blocks(self):
        self.assertEqual(
            pages.script("page.md", self.blocks).splitlines(),
            [
                "block=page.md:3",
                "mkdir in",
                "block=page.md:4",
                "serve larder-serve model.onnx   --model-name=a  # --comment",
                "larder-serve --model_repository=models &",
                "echo 1 | bazel-bin/tools/larder-run --input=- | sort --unique",
            ],
        )

    def test_finds_our_flags_in_every_kind_of_block(self):
        self.assertEqual(
            [flag for block in self.blocks for flag in pages.flags_used(block)],
            [
                ("larder-serve", "model_name"),
                ("larder-serve", "model_repository"),
                ("larder-run", "input"),
                ("larder-bench", "threads"),
                ("larder-ctl", "device"),
                ("larder-train", "label"),
            ],
        )

    def test_finds_labels(self):
        self.assertEqual(
            pages.labels_used(self.blocks[2]),
            [("tools", "larder-bench"), ("ps/store", "store"), ("", "dist")],
        )

    def test_finds_relative_links_and_their_anchors(self):
        page = (
            "# The `--keep` flag\n[a](b.md#c) [d](#e) [f](https://g) `[h](i)`\n```\n# j [k](l)\n```"
        )
        self.assertEqual(pages.links(page), [("b.md", "c"), ("", "e")])
        self.assertEqual(pages.anchors(page), {"the---keep-flag"})


if __name__ == "__main__":
    unittest.main()
