//! Finds agent files, and reads those that may be read. Each step is one operation, however many
//! files there are.

use alloc::borrow::Cow;

use memchr::memchr;

use super::{Gated, Layout, Origin, Standing};
use crate::io::{
    Collect, Collected, Failure, FileKind, Located, Op, ReadTexts, Resolved, Returned, Shape,
    Wanted,
};
use crate::lookup::{Results, Suspend};
use crate::permission::{Access, Facts, Gate, Policy, Use, Verdict};
use crate::prelude::*;
use crate::util::path;

/// A larger file is passed over.
const FILE_BYTES: u64 = 256 << 10;
/// So are those past this many bytes in one step.
const TOTAL_BYTES: u64 = 32 << 20;
/// How many names are looked at in one folder and below it.
const NAME_LIMIT: usize = 10_000;
/// How many mistakes are said one by one.
const NOTICE_LIMIT: usize = 20;

/// Reads for one purpose, and keeps what there is to say of that.
pub(crate) struct Reader<'a> {
    pub(super) results: &'a Results,
    pub(super) layout: &'a Layout,
    /// Only its restrictions and its working directories matter.
    pub(super) policy: &'a Policy,
    /// Each file that was found, in force or not.
    pub findings: Vec<Finding>,
    /// The links and mentions that lead out of the repository. Each is trusted by itself.
    pub outside: Vec<Gated>,
}

/// A line of `bingo config`.
#[derive(Clone)]
pub(crate) struct Finding {
    /// Such as `skills.deploy`.
    pub name: String,
    pub file: String,
    pub state: State,
}

#[derive(Clone)]
pub(crate) enum State {
    InForce,
    /// It is in order, and does not apply, or not wholly. The text says why.
    Held(String),
    /// It is passed over for this reason, which the user is told.
    Refused(String),
}

/// A file that has been found and not read.
#[derive(Clone)]
pub(super) struct Candidate {
    pub file: Located,
    pub origin: Origin,
    pub way: FoundBy,
    /// For its [`Finding`].
    pub name: String,
}

/// How a file was come to, which decides when it is sent, and how much rules and trust have to say.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FoundBy {
    /// By where it lies.
    Placed,
    /// Likewise, among the rules, where its `paths` may make it wait.
    Rule,
    /// It is a rule that has waited.
    Due,
    /// Another file mentions it.
    Mentioned,
    /// An argument names it, and the model may have given that.
    Argument,
    /// A mention with an argument in it, so that both the file and the model have had a say.
    Composed,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(results: &'a Results, layout: &'a Layout, policy: &'a Policy) -> Reader<'a> {
        Reader {
            results,
            layout,
            policy,
            findings: Vec::new(),
            outside: Vec::new(),
        }
    }

    /// The files in each place.
    pub(super) fn locate(&mut self, wanted: Vec<Wanted>) -> Result<Vec<Vec<Located>>, Suspend> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let collect = Collect {
            wanted: wanted.clone(),
            limit: NAME_LIMIT,
        };
        let collected = match self.results.ask(Op::Collect(collect))? {
            Ok(Returned::Collected(all)) if all.len() == wanted.len() => all.clone(),
            _ => self.locate_one_by_one(&wanted)?,
        };
        let mut files = Vec::new();
        for (place, found) in wanted.iter().zip(collected) {
            // A mention that cannot be followed is only a word.
            if found.is_partial && place.shape != Shape::File {
                let why = format!("not all of it can be listed, or it has over {NAME_LIMIT} names");
                self.note("folder", &place.path, State::Refused(why));
            }
            files.push(found.files);
        }
        Ok(files)
    }

    /// For a runtime from before [`Op::Collect`], which finds only files whose names are known.
    fn locate_one_by_one(&self, wanted: &[Wanted]) -> Result<Vec<Collected>, Suspend> {
        let paths = wanted.iter().map(|place| place.path.clone()).collect();
        let mut all = Vec::new();
        for (place, found) in wanted.iter().zip(self.results.resolve_each(paths)?) {
            let mut collected = Collected::default();
            match found {
                Some(Resolved {
                    path: real,
                    kind: FileKind::File,
                }) => {
                    let path = place.path.clone();
                    collected.files.push(Located { path, real });
                }
                Some(found) => collected.is_partial = found.kind == FileKind::Directory,
                None => {}
            }
            all.push(collected);
        }
        Ok(all)
    }

    /// Each that may be read and can be, with its text. The others are noted.
    pub(super) fn read(
        &mut self,
        candidates: Vec<Candidate>,
    ) -> Result<Vec<(Candidate, Cow<'a, str>)>, Suspend> {
        let mut admitted = Vec::new();
        for candidate in candidates {
            match self.refusal(&candidate)? {
                Some(why) => self.note_for(&candidate, State::Refused(why)),
                None => admitted.push(candidate),
            }
        }
        let texts = self.texts(admitted.iter().map(|it| it.file.real.clone()).collect())?;
        let mut read = Vec::new();
        for (candidate, text) in admitted.into_iter().zip(texts) {
            let why = match text {
                Ok(text) if memchr(0, text.as_bytes()).is_some() => "it is not text".into(),
                Ok(text) => {
                    let unix = memchr(b'\r', text.as_bytes())
                        .map(|_| text.replace("\r\n", "\n").replace('\r', "\n"));
                    read.push((candidate, unix.map_or(text.into(), Cow::Owned)));
                    continue;
                }
                Err(failure) => failure.message,
            };
            self.note_for(&candidate, State::Refused(why));
        }
        Ok(read)
    }

    fn texts(&self, paths: Vec<String>) -> Result<Vec<Result<&'a str, Failure>>, Suspend> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let read = ReadTexts {
            paths: paths.clone(),
            limit: FILE_BYTES,
            total: TOTAL_BYTES,
        };
        match self.results.ask(Op::ReadTexts(read))? {
            Ok(Returned::Texts(texts)) if texts.len() == paths.len() => {
                let borrowed = texts.iter().map(|it| it.as_deref().map_err(Failure::clone));
                Ok(borrowed.collect())
            }
            _ => paths
                .iter()
                .map(|it| self.results.text(it, FILE_BYTES))
                .collect(),
        }
    }

    /// A cloned repository could link to any file of the user's, and so have it sent to the model.
    fn refusal(&mut self, candidate: &Candidate) -> Result<Option<String>, Suspend> {
        let Candidate {
            file, origin, way, ..
        } = candidate;
        let has_rules = !self.policy.deny.is_empty() || !self.policy.ask.is_empty();
        if !has_rules && self.layout.holds(&file.real) {
            return Ok(None);
        }
        let is_mentioned = matches!(
            way,
            FoundBy::Mentioned | FoundBy::Argument | FoundBy::Composed
        );
        // To deny the whole of Read is about the model's reading, and not about bingo's set-up.
        let verdict = self.verdict(if is_mentioned { "Read" } else { "project" }, file)?;
        let is_inside = self.layout.holds(&file.real)
            || (self.policy.directories.iter()).any(|it| path::below(it, &file.real).is_some());
        match verdict {
            Verdict::Deny { reason } => return Ok(Some(reason)),
            Verdict::Ask { reason, rule: None } if is_mentioned || !is_inside => {
                return Ok(Some(reason));
            }
            _ if is_inside => return Ok(None),
            Verdict::Allow if *way == FoundBy::Argument => return Ok(None),
            Verdict::Ask { reason, .. } if matches!(way, FoundBy::Argument | FoundBy::Composed) => {
                return Ok(Some(reason));
            }
            _ if !matches!(origin, Origin::Project(_)) => return Ok(None),
            _ => {}
        }
        let item = [Gated::new(origin, format!("{} may be read", file.real))];
        let standing = self.layout.trust.standing(self.results, origin, &item)?;
        self.outside.extend(item);
        let advice = || standing.advice(origin);
        let why = || format!("it leads out of the repository, so {}", advice());
        Ok((standing != Standing::Trusted).then(why))
    }

    fn verdict(&self, tool: &str, file: &Located) -> Result<Verdict, Suspend> {
        let facts = &mut Facts::default();
        let resolved = |path: &str, kind| Resolved {
            path: path.into(),
            kind,
        };
        facts.insert(&file.path, resolved(&file.real, FileKind::File));
        // A rule about a folder that is a symlink covers where that leads.
        let anchors = self.policy.restricted_anchors();
        if !anchors.is_empty() {
            for (anchor, found) in anchors
                .iter()
                .zip(self.results.resolve_each(anchors.clone())?)
            {
                facts.insert(
                    anchor,
                    found.unwrap_or_else(|| resolved(anchor, FileKind::Missing)),
                );
            }
        }
        let policy = self.policy;
        let access = Access::Path(file.path.clone(), Use::Read);
        Ok(Gate { policy, facts }.decide(tool, &access))
    }

    pub(super) fn note_for(&mut self, candidate: &Candidate, state: State) {
        self.note(&candidate.name, &candidate.file.path, state);
    }

    pub(super) fn note(&mut self, name: &str, file: &str, state: State) {
        self.findings.push(Finding {
            name: name.into(),
            file: file.into(),
            state,
        });
    }
}

impl Finding {
    /// Whether it is in force, in words.
    pub(crate) fn standing(&self) -> String {
        match &self.state {
            State::InForce => "in force".into(),
            State::Held(why) => why.clone(),
            State::Refused(why) => format!("passed over: {why}"),
        }
    }
}

/// What the user is told of some findings.
pub(crate) fn notices(findings: &[Finding]) -> Vec<String> {
    let mut refused = findings.iter().filter_map(|finding| match &finding.state {
        State::Refused(why) => Some(format!("{} is passed over: {why}", finding.file)),
        _ => None,
    });
    let mut notices: Vec<String> = refused.by_ref().take(NOTICE_LIMIT).collect();
    if let more @ 1.. = refused.count() {
        notices.push(format!(
            "{more} more are passed over; `bingo config` lists them"
        ));
    }
    notices
}

/// A place that is one file.
pub(super) fn file(path: String) -> Wanted {
    let shape = Shape::File;
    Wanted { path, shape }
}

/// A place that is a folder of Markdown files, at any depth.
pub(super) fn markdown_below(path: String) -> Wanted {
    let shape = Shape::EndingIn(".md".into());
    Wanted { path, shape }
}
