//! Lists of commands: the operators between them, and the words that start one.

use super::{Command, Coverage, Expansion, Splitter, Word, is_name};

/// Reserved words after which a command starts as usual. Dropping them finds the `rm` in
/// `then rm x`.
const KEYWORDS: [&str; 12] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}",
];
/// Reserved words that may be followed by a name or a pattern, so that the splitter cannot tell
/// where the command starts.
const OPAQUE_KEYWORDS: [&str; 4] = ["case", "coproc", "function", "select"];

/// What ends a list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    /// The end of the text.
    End,
    /// The `)` of a subshell or a substitution.
    Parenthesis,
}

/// What came before the cursor in a list, as far as [`Command::keeps_directory`] depends on it.
struct Chain {
    /// Whether the commands since the last `;` were joined by `&&`, or by pipes with no `cd` in
    /// them. In `a || cd x && b` and in `a | cd x && b`, `b` can run where the line started.
    is_plain: bool,
    /// How many commands had been found when the chain's last one ended. `None` before its first.
    previous: Option<usize>,
    /// Whether an `&&` or a pipe is waiting for its right side.
    after_join: bool,
    /// Whether a pipe is.
    after_pipe: bool,
}

impl Chain {
    /// At the start of a list, and after `;` or `&`.
    const FRESH: Chain = Chain {
        is_plain: true,
        previous: None,
        after_join: false,
        after_pipe: false,
    };
    /// After `||` or a subshell.
    const MIXED: Chain = Chain {
        is_plain: false,
        ..Chain::FRESH
    };

    /// Whether a command came last, with no operator after it.
    fn ends_with_command(&self) -> bool {
        self.previous.is_some() && !self.after_join
    }
}

impl Splitter<'_> {
    /// Reads commands and the operators between them.
    pub(super) fn list(&mut self, until: Until) {
        let mut chain = Chain::FRESH;
        loop {
            self.skip_blanks();
            if self.rest.is_empty() {
                if until == Until::Parenthesis {
                    self.unsupported("a parenthesis that is not closed", Coverage::Partial);
                }
                return;
            } else if self.eat("#") {
                // The newline stays: it ends a command, and may start a here-document's body.
                let end = self.rest.find('\n').unwrap_or(self.rest.len());
                self.rest = &self.rest[end..];
            } else if self.eat("\n") {
                self.here_document_bodies();
                // After an operator, the chain goes on over a newline.
                if chain.ends_with_command() {
                    chain = Chain::FRESH;
                }
            } else if self.eat("&&") {
                chain.after_join = true;
            } else if self.eat("||") {
                chain = Chain::MIXED;
            } else if self.eat("|&") || self.eat("|") {
                chain.is_plain &= !self.found.commands.last().is_some_and(is_cd);
                chain.after_join = true;
                chain.after_pipe = true;
            } else if self.eat(";") || (!self.rest.starts_with("&>") && self.eat("&")) {
                chain = Chain::FRESH;
            } else if self.eat(")") {
                if until == Until::Parenthesis {
                    return;
                }
                self.unsupported("a parenthesis that closes nothing", Coverage::Partial);
            } else if self.eat("(") {
                // `((x))`, `a=(x)` and `f()` are not subshells.
                if self.rest.starts_with('(') || chain.ends_with_command() {
                    self.unsupported("arithmetic, an array or a function", Coverage::Partial);
                }
                self.nested_list();
                chain = Chain::MIXED;
            } else {
                self.chained_command(&mut chain);
            }
        }
    }

    /// Reads from just after a `(` to its `)`.
    pub(super) fn nested_list(&mut self) {
        let outer = core::mem::take(&mut self.here_documents);
        let start = self.rest;
        self.deeper(|inner| inner.list(Until::Parenthesis));
        // Where bash starts such a body depends on the kind of parenthesis, and a body that is
        // looked for in the wrong place would swallow commands.
        let inner_is_pending = !self.here_documents.is_empty();
        let outer_is_crossed = !outer.is_empty() && self.since(start).contains('\n');
        if inner_is_pending || outer_is_crossed {
            self.unsupported(
                "a here-document that crosses a parenthesis",
                Coverage::Partial,
            );
        }
        self.here_documents = outer;
    }

    /// Reads a command, and adds it to the line and to the chain.
    fn chained_command(&mut self, chain: &mut Chain) {
        let mut command = self.command(chain.after_pipe);
        // A substitution puts its commands in between, and this one says nothing of their success.
        let is_adjacent = chain.previous == Some(self.found.commands.len());
        command.keeps_directory = chain.is_plain && chain.after_join && is_adjacent;
        chain.is_plain &= !(chain.after_pipe && is_cd(&command));
        self.found.commands.push(command);
        chain.previous = Some(self.found.commands.len());
        chain.after_join = false;
        chain.after_pipe = false;
    }

    /// Reads words and redirects, in any order, up to an operator.
    fn command(&mut self, reads_pipe: bool) -> Command {
        let mut command = Command {
            reads_pipe,
            ..Command::default()
        };
        loop {
            self.skip_blanks();
            let start = self.rest;
            if let Some(operator) = self.redirect_operator() {
                if start.starts_with(['<', '0']) {
                    command.reads_pipe = false;
                }
                self.redirect(operator, &mut command);
                continue;
            }
            let Some(word) = self.word() else {
                return command;
            };
            // Bash knows keywords and assignments by their source: a quoted `"if"` is a program.
            let source = self.since(start).replace("\\\n", "");
            if source.starts_with('{') && self.rest.starts_with(['<', '>']) {
                // `{name}>file` is no argument: it sets a variable.
                self.unsupported("a named descriptor", Coverage::Complete);
            } else if !command.words.is_empty() {
                command.words.push(word);
            } else if let Some(target) = assignment_target(&source) {
                // A subscript is arithmetic, which can run what a variable holds.
                if target.contains('[') {
                    self.unsupported("an assignment", Coverage::Partial);
                }
                command.assignments.push(word);
            } else if let Some(program) = self.program(word, &source) {
                command.words.push(program);
            }
        }
    }

    /// Takes a word that stands where a program could. `None` if it is a keyword, so that the
    /// program is still to come.
    fn program(&mut self, mut word: Word, source: &str) -> Option<Word> {
        if KEYWORDS.contains(&source) {
            self.unsupported("a control structure", Coverage::Complete);
            return None;
        }
        if OPAQUE_KEYWORDS.contains(&source) {
            self.unsupported("a control structure", Coverage::Partial);
            return None;
        }
        // These stay as the program, or the `rm` of `for rm in a b` would be taken for one.
        if matches!(source, "for" | "[[") {
            self.unsupported("a control structure", Coverage::Complete);
        }
        // Here a bracket is the test command, and not the start of a glob.
        if matches!(source, "[" | "[[") {
            word.expansion = Expansion::None;
        }
        Some(word)
    }
}

fn is_cd(command: &Command) -> bool {
    command.words.first().is_some_and(|word| word.text == "cd")
}

/// What stands before the `=` of `a=x`, `a+=x` or `a[1]=x`, if the word is an assignment.
fn assignment_target(source: &str) -> Option<&str> {
    let (target, _) = source.split_once('=')?;
    let name = target.split(['+', '[']).next().unwrap_or(target);
    is_name(name).then_some(target)
}
