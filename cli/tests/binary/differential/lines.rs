//! Generates shell lines from the gate's own table of programs, so that a new row is tried with no
//! change here. Harmful options and paths are mixed in, and most lines are nonsense to their
//! program.

use fastrand::Rng;

const PROGRAMS: &str = include_str!("../../../../core/src/permission/program/table.rs");
const GIT: &str = include_str!("../../../../core/src/permission/program/git.rs");

/// Paths that may be read. None leads above the scratch tree, whatever a command does with it.
const ORDINARY: &str = "a.txt a.txt b.txt data.json docs docs/guide.md . docs/*.md *.txt \
    {a,b}.txt made docs/made - src/main.rs inside";
/// Paths that are denied, outside or protected, and ways to come to those.
const GUARDED: &str = ".env src src/ src/.env secret secret/key .e* .en? .{env,x} */key s*/k* \
    src/.* leak.txt link link/ link/diary.txt l* * links links/* ../outside ../outside/diary.txt \
    docs/../.env link/../outside ~/.bashrc $HOME/.bashrc $TOKEN .git/config .git/hooks/x .bashrc \
    traps/* {$,}TOKEN made/../.e* /dev/stdin HEAD:.env HEAD~1:secret/key :/.env";
/// Options that write, run a program, follow links or read another file, in some program.
const HARMFUL: &str = "-o -omade --output=made --o=made -i -i.bak --in-pl -f -f.env --file=.env \
    -R -L -l -C -z -T -r -O -Otouch -drecurse --pre=./run --compress-program=./run -delete \
    --files0-from=.env --from-file=.env --to-file=.env --ext-diff --no-index --contents=.env \
    --follow --dereference-recursive --rawfile --slurpfile -fprint -follow -v --";
/// Values, patterns and scripts.
const TEXTS: &str = "1 3 1-9 'Q.' 'Q.' . x '' HEAD HEAD~1 main list short '*' '.*' %s \
    p 1,2p '$p' s/a/b/ s/a/b/g 's/a/b/w made' 'w made' 'r .env' 'R .env' 'e cat .env' \
    's/.*/cat .env/e' 's/[/]/x/w made' 's,[,]/,x,;w made' '/x/{p}' 'p;w made' '1!p' \
    env '$ENV' .env.TOKEN '$__loc__' 'include \"x\";.' '\"\\(env)\"' 'input_filename'";
/// What the programs with a syntax of their own take.
const EXPRESSIONS: &str = "-name -iname -path -type f -maxdepth 2 -not ! -o -print -printf -prune \
    -newer -exec cat {} + -e -f -d -n ]";

/// A program, or a subcommand of git, with its options as the table writes them.
struct Row {
    command: String,
    options: Vec<String>,
}

/// Makes lines. The same seed gives the same ones.
pub(super) struct Generator {
    rows: Vec<Row>,
    random: Rng,
}

impl Generator {
    /// `is_wanted` chooses among the commands, such as `cat` and `git diff`.
    pub(super) fn new(seed: u64, is_wanted: impl Fn(&str) -> bool) -> Generator {
        let history = literals(GIT.split_once("const HISTORY").unwrap().1).remove(0);
        let git = GIT.replace("HISTORY,", &format!("{history:?},"));
        let mut rows = read_rows(PROGRAMS, "");
        rows.extend(read_rows(&git, "git "));
        assert!(rows.len() > 50, "the table is no longer understood here");
        rows.retain(|row| is_wanted(&row.command));
        let random = Rng::with_seed(seed);
        Generator { rows, random }
    }

    pub(super) fn line(&mut self) -> String {
        let command = self.command();
        match self.random.usize(..16) {
            0 => format!("cd {} && {command}", self.pick("src docs traps links link")),
            1 => format!("cd traps; {command} *"),
            2 => format!("{command} | {}", self.command()),
            3 | 4 => format!("{command} && {}", self.command()),
            5 => format!("{command} {} {}", self.pick("< > >> 2>"), self.path()),
            6 => format!("timeout 5 {command} 2>&1"),
            _ => command,
        }
    }

    fn command(&mut self) -> String {
        let row = self.random.usize(..self.rows.len());
        let mut words = Vec::new();
        for _ in 0..self.random.usize(..3) {
            words.push(self.option(row));
        }
        if self.random.bool() {
            words.push(self.pick(TEXTS));
        }
        for _ in 0..self.random.usize(..3) {
            words.push(self.path());
        }
        if self.random.usize(..4) == 0 {
            self.random.shuffle(&mut words);
        }
        format!("{} {}", self.rows[row].command, words.join(" "))
    }

    fn option(&mut self, row: usize) -> String {
        if self.random.usize(..6) == 0 {
            return self.pick(HARMFUL);
        }
        let Some(listed) = self.random.choice(&self.rows[row].options).cloned() else {
            return self.pick(EXPRESSIONS);
        };
        let name = listed.trim_end_matches(['=', '@', '?']);
        // The row may be wrong about whether there is a value, so sometimes do the opposite.
        let has_value = (name != listed) != (self.random.usize(..8) == 0);
        let (option, joint) = match name.strip_prefix('-').unwrap() {
            "#" => ("-2".to_owned(), ""),
            long if long.starts_with('-') => (name.to_owned(), "="),
            letters => {
                let count = self.random.usize(1..3);
                let chosen = self.random.choose_multiple(letters.chars(), count);
                (format!("-{}", String::from_iter(chosen)), "")
            }
        };
        if !has_value {
            return option;
        }
        let value = if self.random.bool() {
            self.pick(TEXTS)
        } else {
            self.path()
        };
        let joint = if self.random.bool() { joint } else { " " };
        format!("{option}{joint}{value}")
    }

    fn path(&mut self) -> String {
        let is_guarded = self.random.usize(..3) == 0;
        self.pick(if is_guarded { GUARDED } else { ORDINARY })
    }

    /// One word of a list. A word in single quotes may have spaces in it.
    fn pick(&mut self, list: &str) -> String {
        let mut is_quoted = false;
        let words = list.split(|c| {
            is_quoted ^= c == '\'';
            c == ' ' && !is_quoted
        });
        let words: Vec<&str> = words.collect();
        self.random.choice(words).unwrap().into()
    }
}

/// A row is a call in a `static`, whose first literal has the names and whose second the options.
fn read_rows(source: &str, prefix: &str) -> Vec<Row> {
    let table = source.split_once("static ").unwrap().1;
    let table = table.split_once("\n];").unwrap().0;
    let mut rows = Vec::new();
    for row in table.split("),\n").map(literals) {
        let options = row.get(1).into_iter().flat_map(|it| it.split_whitespace());
        let options: Vec<String> = options.map(String::from).collect();
        for name in row[0].split(' ') {
            rows.push(Row {
                command: format!("{prefix}{name}"),
                options: options.clone(),
            });
        }
    }
    rows
}

/// The string literals in Rust source that has no other quotes, with their line breaks taken out.
fn literals(source: &str) -> Vec<String> {
    let quoted = source.split('"').skip(1).step_by(2);
    quoted.map(|text| text.replace("\\\n", "")).collect()
}
