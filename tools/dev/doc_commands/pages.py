"""Finds the commands and links in a Markdown page.

docs/development/building.md states the conventions.
"""

import re
from dataclasses import dataclass, field

_FENCED = re.compile(r"```.*?```", flags=re.DOTALL)
_NOTE = re.compile(r"<!-- (not run|setup): (.+) -->")
_COMMAND = re.compile(
    r"(?:^|[|;&(]|\brun //tools:)\s*(?:\w+=\S*\s+)*(?:\S*/)?"
    r"(larder-(?:bench|ctl|run|serve|train))(\s[^|;&#]*)"
)
_FOREGROUND_SERVER = re.compile(
    r"(\S*/|tools/bazel run //tools:)?larder-serve\s(?!.*(&|--help|--version))"
)


@dataclass
class Block:
    line: int
    runs: bool
    # Each without the backslashes that continue it.
    lines: list[str] = field(default_factory=list)


def read_blocks(text: str) -> list[Block]:
    """Returns the fenced and indented blocks, and each hidden setup as a block that runs."""
    blocks: list[Block] = []
    fence_indent: int | None = None
    skipped = False
    for number, line in enumerate(text.splitlines(), start=1):
        words = line.strip()
        if words.startswith("```") and fence_indent is None:
            fence_indent = line.index("`")
            blocks.append(Block(number, runs=words in ("```sh", "```bash") and not skipped))
            skipped = False
        elif words == "```":
            fence_indent = None
        elif fence_indent is not None:
            blocks[-1].lines.append(line[fence_indent:])
        elif note := _NOTE.fullmatch(words):
            if note[1] == "setup":
                blocks.append(Block(number, runs=True, lines=[note[2]]))
            else:
                skipped = True
        elif line.startswith("    ") and words:
            if not (blocks and blocks[-1].line + len(blocks[-1].lines) == number):
                blocks.append(Block(number, runs=False))
            blocks[-1].lines.append(words)
    for block in blocks:
        block.lines = "\n".join(block.lines).replace("\\\n", "").splitlines()
    return blocks


def flags_used(block: Block) -> list[tuple[str, str]]:
    """Returns (binary, flag) for each flag that a command in the block gives one of ours."""
    return [
        (binary, flag.replace("-", "_"))
        for line in block.lines
        for binary, arguments in _COMMAND.findall(line)
        for flag in re.findall(r"[\s\[]--([a-z][\w-]*)", arguments)
    ]


def labels_used(block: Block) -> list[tuple[str, str]]:
    """Returns (package, name) for each single target that the block gives to Bazel."""
    return [
        (package, name or package.rpartition("/")[2])
        for line in block.lines
        if "tools/bazel " in line
        for package, name in re.findall(r"\s//([\w/]*)(?::([\w.-]+))?(?=\s|$)", line)
    ]


def links(text: str) -> list[tuple[str, str]]:
    """Returns (path, anchor) for each relative link outside code. Either part may be empty."""
    prose = re.sub(r"`[^`]*`", "", _FENCED.sub("", text))
    return re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)


def anchors(text: str) -> set[str]:
    """Returns the anchors that GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.*)", _FENCED.sub("", text), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def script(page: str, blocks: list[Block]) -> str:
    """Returns shell code for the blocks that run. It needs the functions of prelude.sh."""
    lines = []
    for block in blocks:
        if block.runs:
            lines.append(f"block={page}:{block.line}")
            for line in block.lines:
                is_server = _FOREGROUND_SERVER.match(line)
                lines.append(f"serve {line}" if is_server else line)
    return "\n".join(lines)
