//! The programs that the gate understands. [`options`](super::options) has the notation.

use super::options::{Parsed, Syntax};
use super::{FileUse, Program, find, operands, sed, text};
use crate::prelude::*;

/// Git's subcommands have a table of their own, in [`git`](super::git).
#[rustfmt::skip]
pub(super) static PROGRAMS: &[Program] = &[
    // These are given no file.
    own("echo true false : pwd tr basename dirname which", operands::none),
    own("printf", text::printf),
    own("set", text::set),

    // These tell of files.
    own("test", text::test),
    own("[", text::bracket),
    own("find", find::operands),
    // `-L` would follow links, here and in `du`.
    gnu("ls", "-1aABcCdfFgGhiklmnopqQrRsStuUvxX -Iw= --all --almost-all --color? --classify? \
        --directory --full-time --group-directories-first --human-readable --ignore= --inode \
        --recursive --reverse --size --sort= --time= --time-style=", operands::list),
    gnu("du", "-0abchkmsSx -Bdt= --all --apparent-size --bytes --exclude= --human-readable \
        --max-depth= --summarize --total", operands::list),
    gnu("stat", "-Lt -c= --dereference --format= --printf= --terse", operands::list),
    gnu("realpath readlink", "-efmnqsz --canonicalize", operands::list),
    // `-o` and `-R` write, and `-l` follows links.
    separate("tree", "-aCdDfFhinprstv -ILP= --charset= --dirsfirst --du --filelimit= --gitignore \
        --noreport --prune", operands::list),

    // These print what is in files.
    gnu("cat", "-AbeEnstTuv --number --number-nonblank --show-all --show-ends --squeeze-blank",
        operands::read),
    gnu("nl", "-p -bfhinsvw= --body-numbering= --number-width=", operands::read),
    // `tail -f` never ends.
    gnu("head tail", "-# -qvz -cn= --bytes= --lines= --quiet --verbose", operands::tail),
    gnu("cut", "-nsz -bcdf= --bytes= --characters= --complement --delimiter= --fields= \
        --only-delimited --output-delimiter=", operands::read),
    gnu("wc", "-clLmw --bytes --chars --lines --max-line-length --words", operands::read),
    // `-o` and `-T` write, and `--compress-program` runs.
    gnu("sort", "-bcCdfghiMnrRsuVz -kt= --field-separator= --human-numeric-sort --ignore-case \
        --key= --numeric-sort --reverse --stable --unique --version-sort", operands::read),
    gnu("uniq", "-cdDiuz -fsw= --count --ignore-case --repeated --unique", operands::read_one),
    separate("xxd", "-abeipu -cgls=", operands::read_one),
    // `-C` writes, and `-z` may run a decompressor.
    gnu("file", "-bhiL --brief --mime --mime-encoding --mime-type", operands::read),
    // `-c` would read the files that a list names.
    gnu("md5sum sha1sum sha256sum", "-btz --tag", operands::read),
    gnu("comm", "-123z --nocheck-order --total", operands::read),
    gnu("cmp", "-bls -in= --quiet --silent", operands::compare),
    gnu("diff", "-abBciNpqrstuwyZ -CIUW= --brief --color? --ignore-all-space --ignore-blank-lines \
        --ignore-case --ignore-space-change --label= --side-by-side --strip-trailing-cr \
        --suppress-common-lines --unified?", operands::compare),
    // `-f` would take a script that cannot be seen, here and in `jq`.
    gnu("sed", "-Enrsuz -e= -i? --expression= --in-place? --quiet --regexp-extended --silent",
        sed::operands),
    separate("jq", "-acCejMnrRsS --arg== --argjson== --compact-output --exit-status --indent= \
        --join-output --null-input --raw-input --raw-output --rawfile=@ --slurp --slurpfile=@ \
        --sort-keys --tab", text::jq),

    // These search. `-R` and `-L` would follow links, and `--pre` and `-z` run a program.
    gnu("grep egrep fgrep", "-# -abcEFGhHiIlLnoPqrsvwxzZ -ABCem= -f@ --after-context= \
        --before-context= --binary-files= --color? --colour? --context= --count --exclude= \
        --exclude-dir= --extended-regexp --file@ --files-with-matches --files-without-match \
        --fixed-strings --ignore-case --include= --invert-match --line-buffered --line-number \
        --line-regexp --max-count= --no-filename --no-messages --null --only-matching \
        --perl-regexp --quiet --recursive --regexp= --text --with-filename --word-regexp",
        operands::grep),
    gnu("rg", "-0.abcFHiIlnNopPqsSuUvwx -ABCdeEgjmMrtT= -f@ --after-context= --before-context= \
        --case-sensitive --color= --column --context= --count --count-matches --file@ --files \
        --files-with-matches --files-without-match --fixed-strings --glob= --heading --hidden \
        --iglob= --ignore-case --ignore-file@ --invert-match --json --line-number --max-columns= \
        --max-count= --max-depth= --multiline --multiline-dotall --no-filename --no-heading \
        --no-ignore --no-ignore-vcs --no-line-number --no-messages --only-matching --pcre2 \
        --quiet --regexp= --replace= --smart-case --sort= --stats --text --trim --type= \
        --type-not= --vimgrep --with-filename --word-regexp", operands::ripgrep),

    // These change files, which only `acceptEdits` lets them do. So does `sed -i`.
    gnu("mkdir", "-pv --parents --verbose", operands::make_directories),
    gnu("touch", "-acm -dt= --no-create", operands::write),
    gnu("tee", "-a --append", operands::write),
    gnu("rmdir", "-v --verbose", operands::remove),
    gnu("rm", "-dfrRv --dir --force --recursive --verbose", operands::remove),
    gnu("cp", "-afnprRuv -t= --archive --force --no-clobber --recursive --target-directory= \
        --verbose", operands::copy),
    gnu("mv", "-fnuv -t= --force --no-clobber --target-directory= --verbose", operands::rename),
];

type Operands = fn(&Parsed) -> Option<Vec<FileUse>>;

pub(super) const fn row(
    syntax: Syntax,
    names: &'static str,
    options: &'static str,
    operands: Operands,
) -> Program {
    Program {
        names,
        syntax,
        options,
        operands,
    }
}

const fn gnu(names: &'static str, options: &'static str, operands: Operands) -> Program {
    row(Syntax::Gnu, names, options, operands)
}

const fn separate(names: &'static str, options: &'static str, operands: Operands) -> Program {
    row(Syntax::Separate, names, options, operands)
}

/// For a program whose function reads all of its arguments.
const fn own(names: &'static str, operands: Operands) -> Program {
    row(Syntax::None, names, "", operands)
}
