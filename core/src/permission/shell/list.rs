use super::{Command, Splitter, Word, is_name};

const KEYWORDS: [&str; 13] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}", "coproc",
];

fn is_assignment(source: &str) -> bool {
    source
        .split_once('=')
        .is_some_and(|(name, _)| is_name(name.split(['+', '[']).next().unwrap_or(name)))
}

impl Splitter<'_> {
    /// Reads commands up to the end, or with `nested` up to a closing parenthesis.
    pub(super) fn list(&mut self, nested: bool) {
        // `plain` holds while the commands since the last `;` were joined by `&&` alone.
        let (mut plain, mut previous, mut after_and) = (true, None, false);
        loop {
            self.skip_blanks();
            let before = self.found.commands.len();
            if self.eat("#") {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if self.eat("\n") {
                self.here_document_bodies();
                plain |= previous.is_some() && !after_and;
                previous = previous.filter(|_| after_and);
            } else if self.eat("&&") {
                after_and = true;
            } else if self.eat("||") || self.eat("|&") || self.eat("|") {
                (plain, previous, after_and) = (false, None, false);
            } else if self.eat(";") || !self.rest.starts_with("&>") && self.eat("&") {
                (plain, previous, after_and) = (true, None, false);
            } else if self.eat(")") {
                if nested {
                    return;
                }
                self.found
                    .unsupported("a parenthesis that closes nothing", true);
            } else if self.eat("(") {
                if self.rest.starts_with('(') || previous.is_some() && !after_and {
                    self.found
                        .unsupported("arithmetic, an array or a function", true);
                }
                self.nested_list();
                (plain, previous, after_and) = (false, None, false);
            } else if self.rest.is_empty() {
                if nested {
                    self.found
                        .unsupported("a parenthesis that is not closed", true);
                }
                return;
            } else {
                let mut command = self.command();
                command.follows_success = plain
                    && after_and
                    && previous == Some(self.found.commands.len())
                    && before == self.found.commands.len();
                self.found.commands.push(command);
                (previous, after_and) = (Some(self.found.commands.len()), false);
            }
        }
    }

    pub(super) fn nested_list(&mut self) {
        let outer = core::mem::take(&mut self.here_documents);
        let before = self.rest;
        self.deeper(|inner| inner.list(true));
        if !self.here_documents.is_empty()
            || !outer.is_empty() && before[..before.len() - self.rest.len()].contains('\n')
        {
            self.found
                .unsupported("a here-document that crosses a parenthesis", true);
        }
        self.here_documents = outer;
    }

    fn command(&mut self) -> Command {
        let mut command = Command::default();
        loop {
            self.skip_blanks();
            if self.redirect(&mut command) {
                continue;
            }
            let start = self.rest;
            let Some(word) = self.word() else {
                return command;
            };
            let source = start[..start.len() - self.rest.len()].replace("\\\n", "");
            match &*source {
                _ if source.starts_with('{') && self.rest.starts_with(['<', '>']) => {
                    self.found.unsupported("a named descriptor", false)
                }
                _ if !command.words.is_empty() => command.words.push(word),
                keyword if KEYWORDS.contains(&keyword) => self
                    .found
                    .unsupported("a control structure", keyword == "coproc"),
                "case" | "select" | "function" => {
                    self.found.unsupported("a control structure", true)
                }
                source if is_assignment(source) => self.found.unsupported(
                    "an assignment",
                    source
                        .split('=')
                        .next()
                        .is_some_and(|name| name.contains('[')),
                ),
                source => {
                    if matches!(source, "for" | "[[") {
                        self.found.unsupported("a control structure", false);
                    }
                    command.words.push(Word {
                        literal: word.literal || matches!(source, "[" | "[["),
                        ..word
                    });
                }
            }
        }
    }
}
