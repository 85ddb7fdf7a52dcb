//! The files that tell the model how to work here: `AGENTS.md`, `CLAUDE.md`, rules, and what they
//! import.
//!
//! Those of the home and of the directories down to the session's are read at each turn's start.
//! Those further down, and the rules that name `paths`, wait until the model works on such a file.

use super::reader::{Candidate, FoundBy, State, file, markdown_below};
use super::{Origin, Reader, front_matter, markdown};
use crate::io::{Shape, Wanted};
use crate::lookup::Suspend;
use crate::permission::rule::{Base, Rule, Scope};
use crate::prelude::*;
use crate::util::path;

/// How many imports deep a file may be.
const HOP_LIMIT: usize = 4;
/// The most that is sent at once. No model has room for more.
const TOTAL_BYTES: usize = 4 << 20;
const OVERRIDE: &str = "AGENTS.override.md";
const NAME: &str = "instructions";

/// What a session has been given, and what still waits.
#[derive(Clone, Default)]
pub(crate) struct Instructions {
    /// The files of the last step, each in a tag that names it, the most general first.
    pub text: String,
    /// The real paths of those.
    pub files: Vec<String>,
    /// The real paths of all that have been given, since one is often a link to another.
    pub given: BTreeSet<String>,
    /// The directories below the session's that have been looked in.
    visited: BTreeSet<String>,
    waiting: Vec<Waiting>,
}

/// A rule with `paths`.
#[derive(Clone)]
struct Waiting {
    candidate: Candidate,
    /// As `Read` rules, which have the same globs.
    paths: Vec<Rule>,
}

/// A file that has been read.
struct Page {
    /// Its place among those of its level, after that of each file on the way to it.
    order: Vec<usize>,
    candidate: Candidate,
    body: String,
}

impl Instructions {
    /// Those that hold from a turn's start.
    pub(crate) fn load(reader: &mut Reader) -> Result<Instructions, Suspend> {
        let layout = reader.layout;
        let mut places = Vec::new();
        let mut add_home = |place| places.push((Origin::Home, place));
        if let Some(home) = &layout.codex_home {
            add_home(file(path::join(home, OVERRIDE)));
            add_home(file(path::join(home, "AGENTS.md")));
        }
        if let Some(home) = &layout.claude_home {
            add_home(file(path::join(home, "CLAUDE.md")));
            add_home(markdown_below(path::join(home, "rules")));
        }
        for directory in &layout.chain {
            places.extend(places_in(reader, directory));
        }
        let mut instructions = Instructions::default();
        if !layout.is_bare {
            let candidates = locate(reader, places)?;
            instructions.add(reader, candidates, &[])?;
        }
        Ok(instructions)
    }

    /// Reads those, and every rule that waits, for `bingo trust` to see what they import.
    pub(crate) fn load_with_waiting(reader: &mut Reader) -> Result<(), Suspend> {
        let mut instructions = Instructions::load(reader)?;
        let due = instructions.take_waiting(|_| true);
        instructions.add(reader, due, &[])
    }

    fn take_waiting(&mut self, is_due: impl Fn(&Waiting) -> bool) -> Vec<Candidate> {
        let due = self.waiting.extract_if(.., |rule| is_due(rule));
        let as_due = |rule: Waiting| Candidate {
            way: FoundBy::Due,
            ..rule.candidate
        };
        due.map(as_due).collect()
    }

    /// Whether work on these files, given by their real paths, may call for more.
    pub(crate) fn may_grow(&self, cwd: &str, touched: &[String]) -> bool {
        self.waiting.iter().any(|rule| rule.applies(touched))
            || !self.unvisited(cwd, touched).is_empty()
    }

    /// The next step, whose text has what work on these files calls for.
    pub(crate) fn after(&self, reader: &mut Reader, touched: &[String]) -> Result<Self, Suspend> {
        let mut next = self.clone();
        let mut places = Vec::new();
        for directory in self.unvisited(&reader.policy.cwd, touched) {
            places.extend(places_in(reader, directory));
            next.visited.insert(directory.into());
        }
        places.retain(|_| !reader.layout.is_bare);
        let mut candidates = next.take_waiting(|rule| rule.applies(touched));
        candidates.extend(locate(reader, places)?);
        next.add(reader, candidates, touched)?;
        Ok(next)
    }

    /// Outermost first.
    fn unvisited<'t>(&self, cwd: &str, touched: &'t [String]) -> BTreeSet<&'t str> {
        let above = touched.iter().flat_map(|it| path::ancestors(it).skip(1));
        let is_below = |it: &&str| path::below(cwd, it).is_some_and(|rest| !rest.is_empty());
        let is_new = |it: &&str| !self.visited.contains(*it);
        above.filter(is_below).filter(is_new).collect()
    }

    /// Reads files, and then what they import, a level at a time.
    fn add(
        &mut self,
        reader: &mut Reader,
        candidates: Vec<Candidate>,
        touched: &[String],
    ) -> Result<(), Suspend> {
        let mut level: Vec<_> = (0..).map(|at| vec![at]).zip(candidates).collect();
        let mut pages = Vec::new();
        for hop in 0..=HOP_LIMIT {
            let mut orders = BTreeMap::new();
            let mut fresh = Vec::new();
            for (order, candidate) in level {
                let real = &candidate.file.real;
                if !self.given.contains(real) && !orders.contains_key(real) {
                    orders.insert(real.clone(), order);
                    fresh.push(candidate);
                }
            }
            let start = pages.len();
            for (candidate, text) in reader.read(fresh)? {
                if let Some(body) = self.body_if_due(reader, &candidate, &text, touched) {
                    self.given.insert(candidate.file.real.clone());
                    let order = orders.remove(&candidate.file.real).unwrap_or_default();
                    pages.push(Page {
                        order,
                        candidate,
                        body,
                    });
                }
            }
            level = imports(reader, &pages[start..])?;
            level.retain(|(_, it)| !self.given.contains(&it.file.real));
            for (_, candidate) in level.iter().filter(|_| hop == HOP_LIMIT) {
                let why = format!("it is more than {HOP_LIMIT} imports deep");
                reader.note_for(candidate, State::Refused(why));
            }
        }
        pages.sort_by(|one, other| one.order.cmp(&other.order));
        self.write(reader, &pages);
        Ok(())
    }

    /// A file's prose, unless it is a rule that must wait. One whose `paths` cannot be read does
    /// not.
    fn body_if_due(
        &mut self,
        reader: &mut Reader,
        candidate: &Candidate,
        text: &str,
        touched: &[String],
    ) -> Option<String> {
        let is_rule = matches!(candidate.way, FoundBy::Rule | FoundBy::Due);
        let Some((mut fields, body)) = front_matter::split(text).ok().filter(|_| is_rule) else {
            return Some(text.into());
        };
        let directory = match &candidate.origin {
            Origin::Project(directory) => directory,
            _ => reader.layout.chain.first().unwrap_or(&reader.policy.cwd),
        };
        let globs = fields.items("paths").map(Option::unwrap_or_default);
        let paths = match globs.and_then(|globs| path_rules(&globs, directory)) {
            Ok(paths) if paths.is_empty() => return Some(body.into()),
            Ok(paths) => paths,
            Err(why) => {
                let key = format!("{}: paths", candidate.file.path);
                reader.note(NAME, &key, State::Refused(why));
                return Some(body.into());
            }
        };
        let candidate = candidate.clone();
        let rule = Waiting { candidate, paths };
        if rule.candidate.way == FoundBy::Due || rule.applies(touched) {
            return Some(body.into());
        }
        let why = "waits for a file that its paths match".into();
        reader.note_for(&rule.candidate, State::Held(why));
        self.waiting.push(rule);
        None
    }

    fn write(&mut self, reader: &mut Reader, pages: &[Page]) {
        self.text.clear();
        self.files.clear();
        for Page {
            candidate, body, ..
        } in pages
        {
            let (name, body) = (&candidate.file.path, body.trim());
            if self.text.len() + body.len() > TOTAL_BYTES {
                let why = "the instructions are over 4 MiB in all".into();
                reader.note_for(candidate, State::Refused(why));
                continue;
            }
            reader.note_for(candidate, State::InForce);
            self.files.push(candidate.file.real.clone());
            if !body.is_empty() {
                self.text +=
                    &format!("\n\n<instructions path=\"{name}\">\n{body}\n</instructions>");
            }
        }
    }
}

impl Waiting {
    fn applies(&self, touched: &[String]) -> bool {
        self.paths.iter().any(|rule| match &rule.scope {
            Scope::Path(pattern) => touched.iter().any(|file| pattern.matches(file)),
            _ => false,
        })
    }
}

/// Where a directory's instructions may be, in the order in which they are sent.
fn places_in(reader: &Reader, directory: &str) -> Vec<(Origin, Wanted)> {
    let layout = reader.layout;
    let at = |name| path::join(directory, name);
    let mut places = Vec::from([OVERRIDE, "AGENTS.md", "CLAUDE.md"].map(|it| file(at(it))));
    let may_have_folder = !layout.chain.iter().any(|it| it == directory)
        || layout.furnished.iter().any(|it| it == directory);
    if layout.reads_project && may_have_folder && layout.folder(directory, ".claude").is_some() {
        places.push(file(at(".claude/CLAUDE.md")));
        places.push(markdown_below(at(".claude/rules")));
    }
    if layout.reads_local {
        places.push(file(at("CLAUDE.local.md")));
    }
    let origin = Origin::Project(directory.into());
    places.into_iter().map(|it| (origin.clone(), it)).collect()
}

fn locate(reader: &mut Reader, places: Vec<(Origin, Wanted)>) -> Result<Vec<Candidate>, Suspend> {
    let (origins, wanted): (Vec<_>, Vec<_>) = places.into_iter().unzip();
    let mut candidates: Vec<Candidate> = Vec::new();
    let has_rules: Vec<bool> = wanted.iter().map(|it| it.shape != Shape::File).collect();
    for ((origin, has_rules), files) in origins
        .into_iter()
        .zip(has_rules)
        .zip(reader.locate(wanted)?)
    {
        for file in files {
            let way = if has_rules {
                FoundBy::Rule
            } else {
                FoundBy::Placed
            };
            let candidate = Candidate {
                way,
                origin: origin.clone(),
                name: NAME.into(),
                file,
            };
            let last = candidates.last().map_or("", |it| it.file.path.as_str());
            match last.strip_suffix(OVERRIDE) {
                Some(folder) if candidate.file.path == format!("{folder}AGENTS.md") => {
                    reader.note_for(&candidate, State::Held(format!("replaced by {OVERRIDE}")));
                }
                _ => candidates.push(candidate),
            }
        }
    }
    Ok(candidates)
}

/// The files that these mention, each with its order.
fn imports(reader: &mut Reader, pages: &[Page]) -> Result<Vec<(Vec<usize>, Candidate)>, Suspend> {
    let home = reader.policy.home.as_deref();
    let mut importers = Vec::new();
    let mut wanted = Vec::new();
    for page in pages {
        let folder = path::ancestors(&page.candidate.file.real).nth(1);
        for mention in markdown::mentions(&page.body) {
            importers.push(page);
            wanted.push(file(path::absolute(folder.unwrap_or("/"), home, mention)));
        }
    }
    let mut found = Vec::new();
    for (page, files) in importers.into_iter().zip(reader.locate(wanted)?) {
        for file in files {
            let candidate = Candidate {
                file,
                way: FoundBy::Mentioned,
                ..page.candidate.clone()
            };
            found.push(([&page.order[..], &[found.len()]].concat(), candidate));
        }
    }
    Ok(found)
}

/// A text may hold several globs, with commas between them and in their braces.
fn path_rules(texts: &[String], directory: &str) -> Result<Vec<Rule>, String> {
    let base = Base {
        directory,
        home: None,
        tools: &[],
    };
    let mut rules = Vec::new();
    for text in texts {
        let mut depth = 0;
        let is_gap = |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        };
        let globs = text
            .split(is_gap)
            .map(|it| it.trim().trim_matches(['"', '\'']));
        for glob in globs.filter(|glob| !glob.is_empty()) {
            rules.push(Rule::parse(&format!("Read({glob})"), base).map_err(|it| it.message)?);
        }
    }
    Ok(rules)
}
