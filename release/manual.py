#!/usr/bin/env python3
"""Makes the man page and the shell completions from the text of `bingo --help`.

    release/manual.py VERSION FOLDER
"""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

HELP = (Path(__file__).resolve().parent.parent / "cli/src/help.txt").read_text()
FLAG = re.compile(r"(?:-(\w), )?--([a-z-]+)(?: (\S+))?")
# Sections whose lines are no terms with a meaning.
VERBATIM = ("Examples", "Environment")


@dataclass
class Flag:
    short: str
    long: str
    value: str  # What the help calls it. Empty for a switch.
    meaning: str

    def choices(self) -> list[str]:
        """The values of a flag whose help lists them all, as `a|b` or as `a, b or c`."""
        if "|" in self.value:
            return self.value.split("|")
        listing = re.sub(r" \(.*?\)", "", self.meaning)
        is_listing = self.value and re.fullmatch(r"([\w-]+, )*[\w-]+ or [\w-]+", listing)
        return re.split(", | or ", listing) if is_listing else []


def sections() -> dict[str, list[str]]:
    """The lines under each heading, with one that is wrapped joined up again."""
    parts = re.split(r"^(\S.*):\n", re.sub(r"\n {3,}", " ", HELP), flags=re.MULTILINE)
    return {
        title: [line.strip() for line in body.splitlines() if line]
        for title, body in zip(parts[1::2], parts[2::2], strict=True)
    }


def term_and_meaning(line: str) -> tuple[str, str]:
    term, *meaning = re.split(" {2,}", line, maxsplit=1)
    return term, "".join(meaning)


def flags() -> list[Flag]:
    """Those with a line of their own, and those that only a subcommand's usage names."""
    found = {name: Flag("", name, "", "") for name in re.findall(r"--([a-z-]+)", "\n".join(sections()["Usage"]))}
    for term, meaning in (term_and_meaning(line) for lines in sections().values() for line in lines):
        if match := FLAG.fullmatch(term):
            found[match[2]] = Flag(match[1] or "", match[2], match[3] or "", meaning)
    return list(found.values())


def subcommands() -> dict[str, list[str]]:
    """Each with the words that may follow it."""
    found: dict[str, list[str]] = {}
    for usage, _ in map(term_and_meaning, sections()["Usage"]):
        if match := re.fullmatch(r"bingo ([a-z]+)(.*)", usage):
            found.setdefault(match[1], []).extend(re.findall(r"(?<![\w-])[a-z]+", match[2]))
    return found


def man_page(version: str) -> list[str]:
    def text(words: str) -> str:
        return "\\&" + words.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq").replace("`", "\\(ga")

    summary = HELP.splitlines()[0].removeprefix("bingo: ")
    page = [f'.TH BINGO 1 "" "bingo {version}"', ".nh", ".ad l", ".SH NAME", f"bingo \\- {summary}"]
    for title, lines in sections().items():
        page.append(f".SH {'SYNOPSIS' if title == 'Usage' else title.upper()}")
        for line in lines:
            term, meaning = term_and_meaning(line)
            page += [".P", text(line)] if title in VERBATIM else [".TP", f"\\fB{text(term)}\\fR", text(meaning)]
    return page


def bash() -> list[str]:
    offers = {f"*:--{flag.long}": flag.choices() for flag in flags() if flag.value}
    offers |= {f"2:{name}": words for name, words in subcommands().items() if words}
    offers["1:*"] = list(subcommands())
    return [
        "# shellcheck shell=bash",
        "_bingo() {",
        "    local words=",
        "    case $COMP_CWORD:$3 in",
        *(f"        {pattern}) words={shlex.quote(' '.join(words))} ;;" for pattern, words in offers.items()),
        "    esac",
        f"    [[ $2 != -* ]] || words={shlex.quote(' '.join('--' + flag.long for flag in flags()))}",
        '    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")',
        "}",
        "complete -o default -F _bingo bingo",
    ]


def zsh() -> list[str]:
    specs = [f"1::command:({' '.join(subcommands())})", "*: :_bingo_word"]
    for flag in flags():
        action = f"({' '.join(flag.choices())})" if flag.choices() else "_files"
        meaning = re.sub(r"[][:\\]", r"\\\g<0>", flag.meaning)
        for name in [f"--{flag.long}", *(f"-{letter}" for letter in flag.short)]:
            specs.append(f"*{name}[{meaning}]" + (f":{flag.value}:{action}" if flag.value else ""))
    cases = (f"{name}) compadd {' '.join(words)} ;;" for name, words in subcommands().items() if words)
    return [
        "#compdef bingo",
        f"_bingo_word() {{ case $words[CURRENT-1] in {' '.join(cases)} *) _files ;; esac }}",
        "_arguments \\\n    " + " \\\n    ".join(map(shlex.quote, specs)),
    ]


def fish() -> list[str]:
    options = [["-f", "-n", "__fish_use_subcommand", "-a", " ".join(subcommands())]]
    for name, words in subcommands().items():
        options += [["-f", "-n", f"__fish_seen_subcommand_from {name}", "-a", " ".join(words)]] if words else []
    for flag in flags():
        value = ["-x", "-a", " ".join(flag.choices())] if flag.choices() else ["-r"] if flag.value else []
        options.append(["-l", flag.long, *(["-s", flag.short] if flag.short else []), *value, "-d", flag.meaning])
    return [shlex.join(["complete", "-c", "bingo", *words]) for words in options]


def main(version: str, folder: str) -> None:
    files = {
        "man/man1/bingo.1": man_page(version),
        "bash-completion/completions/bingo": bash(),
        "zsh/site-functions/_bingo": zsh(),
        "fish/vendor_completions.d/bingo.fish": fish(),
    }
    for name, lines in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
