//! A session's skills, commands and agents: where they are looked for, and which of two wins.

use super::reader::{Candidate, FoundBy, State, file, markdown_below};
use super::{AgentDefinition, Finding, Gated, Layout, Origin, Reader, Skill};
use crate::io::{Shape, Wanted};
use crate::lookup::Suspend;
use crate::prelude::*;
use crate::util::path;

/// bingo's own commands, which no file can take over.
const RESERVED: [&str; 2] = ["compact", "clear"];
const NAME_BYTES: usize = 200;

#[derive(Clone, Default)]
pub(crate) struct Library {
    /// Commands too, by name.
    pub skills: BTreeMap<String, Skill>,
    pub agents: BTreeMap<String, AgentDefinition>,
    /// What the skills that others hide would grant and run. From another directory they count.
    gated_in_hidden: Vec<Gated>,
    /// The file of each agent that has a mistake, by its name, which no weaker one takes over.
    broken_agents: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Skill,
    Command,
    Agent,
}

/// A folder or a file to look at.
struct SearchPath {
    kind: Kind,
    origin: Origin,
    /// What goes before each name, for a plugin.
    prefix: String,
    wanted: Wanted,
}

impl Library {
    /// `tools` are the built-in ones. Until [`Library::distrust`], every skill counts as trusted.
    pub(crate) fn find(
        reader: &mut Reader,
        tools: &[&str],
        has_skills: bool,
    ) -> Result<Library, Suspend> {
        let mut places = places(reader.layout);
        places.retain(|place| has_skills || place.kind == Kind::Agent);
        let located = reader.locate(places.iter().map(|it| it.wanted.clone()).collect())?;
        let mut place_of = BTreeMap::new();
        let mut candidates = Vec::new();
        for (place, files) in places.iter().zip(located) {
            for file in files {
                // One real file is listed once, however many links lead to it.
                if !place_of.contains_key(&file.real) {
                    place_of.insert(file.real.clone(), place);
                    candidates.push(Candidate {
                        name: place.label(&place.name_of(&file.path)),
                        origin: place.origin.clone(),
                        way: FoundBy::Placed,
                        file,
                    });
                }
            }
        }
        let mut library = Library::default();
        for (mut candidate, text) in reader.read(candidates)? {
            let place = place_of[&candidate.file.real];
            let added = match place.kind {
                Kind::Agent => library.add_agent(reader, tools, place, &mut candidate, &text),
                _ => library.add_skill(reader, tools, place, &candidate, &text),
            };
            match added {
                Ok(Some(state)) => reader.note_for(&candidate, state),
                Ok(None) => {}
                Err(why) => reader.note_for(&candidate, State::Refused(why)),
            }
        }
        Ok(library)
    }

    /// For `bingo config`: notes the files that were probably meant as skills, and are misplaced.
    pub(crate) fn note_misplaced(reader: &mut Reader) -> Result<(), Suspend> {
        let folders = folders(reader.layout, Kind::Skill);
        let wanted = folders.iter().map(|(_, it)| markdown_below(it.clone()));
        for ((_, folder), files) in folders.iter().zip(reader.locate(wanted.collect())?) {
            let names = files.iter().filter_map(|it| path::below(folder, &it.path));
            let skills: BTreeSet<&str> = names
                .clone()
                .filter_map(|it| it.strip_suffix("/SKILL.md"))
                .collect();
            for name in names {
                let (first, rest) = name.split_once('/').unwrap_or((name, ""));
                let is_meant =
                    rest.is_empty() || path::file_name(rest).eq_ignore_ascii_case("skill.md");
                if is_meant && !skills.contains(first) && name != "README.md" {
                    let why = "it must be named SKILL.md, in a folder directly under skills".into();
                    let label = format!("skills.{first}");
                    reader.note(&label, &path::join(folder, name), State::Refused(why));
                }
            }
        }
        Ok(())
    }

    /// Gives its state, unless that is for [`Library::findings`] to tell.
    fn add_skill(
        &mut self,
        reader: &Reader,
        tools: &[&str],
        place: &SearchPath,
        candidate: &Candidate,
        text: &str,
    ) -> Result<Option<State>, String> {
        let name = place.name_of(&candidate.file.path);
        check_name(&name)?;
        let parsed = Skill::parse(reader, tools, &name, candidate, text);
        if let Some(stronger) = self.skills.get(&name) {
            self.gated_in_hidden
                .extend(parsed.iter().flat_map(Skill::gated));
            return Ok(Some(hidden_by(&stronger.file)));
        }
        let mut skill = parsed?;
        skill.alias = skill.alias.map(|alias| format!("{}{alias}", place.prefix));
        skill
            .alias
            .take_if(|alias| RESERVED.contains(&alias.as_str()));
        skill.is_for_user &= !RESERVED.contains(&name.as_str());
        self.skills.insert(name, skill);
        Ok(None)
    }

    fn add_agent(
        &mut self,
        reader: &Reader,
        tools: &[&str],
        place: &SearchPath,
        candidate: &mut Candidate,
        text: &str,
    ) -> Result<Option<State>, String> {
        let prefix = &place.prefix;
        let skill = |name: &str| self.skill(&format!("{prefix}{name}")).or(self.skill(name));
        let Some((name, parsed)) = AgentDefinition::parse(reader, tools, skill, candidate, text)?
        else {
            return Ok(None);
        };
        let name = format!("{prefix}{name}");
        check_name(&name)?;
        candidate.name = place.label(&name);
        let stronger = self.agents.get(&name).and_then(|it| it.file.as_ref());
        if let Some(file) = stronger.or(self.broken_agents.get(&name)) {
            return Ok(Some(hidden_by(file)));
        }
        if parsed.is_err() {
            self.broken_agents
                .insert(name.clone(), candidate.file.path.clone());
        }
        self.agents.insert(name, parsed?);
        Ok(None)
    }

    /// By its name, or else by the one in its front matter.
    pub(crate) fn skill(&self, name: &str) -> Option<&Skill> {
        let by_alias = || {
            self.skills
                .values()
                .find(|it| it.alias.as_deref() == Some(name))
        };
        self.skills.get(name).or_else(by_alias)
    }

    /// What narrows a kind of agent, if anything does.
    pub(crate) fn agent(&self, kind: &str) -> Option<AgentDefinition> {
        let defined = self.agents.get(kind).cloned();
        defined.or_else(|| super::built_in::definition(kind))
    }

    /// The command that a prompt starts with, and what follows its name.
    pub(crate) fn command<'p>(&self, prompt: &'p str) -> Option<(&Skill, &'p str)> {
        let typed = prompt.strip_prefix('/')?;
        let (name, rest) = typed.split_at(typed.find(char::is_whitespace).unwrap_or(typed.len()));
        Some((self.skill(name).filter(|it| it.is_for_user)?, rest))
    }

    /// What its skills would grant and run.
    pub(crate) fn gated(&self) -> Vec<Gated> {
        let in_force = self.skills.values().flat_map(Skill::gated);
        in_force
            .chain(self.gated_in_hidden.iter().cloned())
            .collect()
    }

    /// Takes that away from the skills of one origin. `advice` says why.
    pub(crate) fn distrust(&mut self, origin: &Origin, advice: &str) {
        for skill in self.skills.values_mut().filter(|it| it.origin == *origin) {
            skill.distrust(advice);
        }
    }

    /// A line for each that is in it.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let finding = |group: &str, name: &str, file: &str, mut remarks: Vec<String>| {
            remarks.insert(0, "in force".into());
            Finding {
                name: format!("{group}.{name}"),
                file: file.into(),
                state: State::Held(remarks.join("; not ")),
            }
        };
        let mut findings = Vec::new();
        for (name, skill) in &self.skills {
            let mut remarks = skill.remarks.clone();
            remarks.extend((!skill.is_for_model).then(|| "for the model".into()));
            remarks.extend((!skill.is_for_user).then(|| format!("as /{name}")));
            let group = if skill.folder.is_some() {
                "skills"
            } else {
                "commands"
            };
            findings.push(finding(group, name, &skill.file, remarks));
        }
        for (name, agent) in &self.agents {
            let file = agent.file.as_deref().unwrap_or("--agents");
            findings.push(finding("agents", name, file, agent.remarks.clone()));
        }
        findings
    }
}

fn hidden_by(file: &str) -> State {
    State::Held(format!("hidden by {file}"))
}

fn check_name(name: &str) -> Result<(), String> {
    if name.len() > NAME_BYTES || name.contains(char::is_control) {
        return Err(format!(
            "its name must be one line of at most {NAME_BYTES} bytes"
        ));
    }
    Ok(())
}

impl SearchPath {
    /// A skill is named by its folder, and a command by its path.
    fn name_of(&self, file: &str) -> String {
        let name = match self.kind {
            Kind::Skill => path::file_name(file.trim_end_matches("/SKILL.md")),
            _ => path::below(&self.wanted.path, file)
                .filter(|relative| !relative.is_empty())
                .unwrap_or(path::file_name(file)),
        };
        let name = name.strip_suffix(".md").unwrap_or(name);
        format!("{}{}", self.prefix, name.replace('/', ":"))
    }

    fn label(&self, name: &str) -> String {
        match self.kind {
            Kind::Skill => format!("skills.{name}"),
            Kind::Command => format!("commands.{name}"),
            Kind::Agent => format!("agents.{name}"),
        }
    }
}

/// Strongest first. Agents come last, since they may name skills.
fn places(layout: &Layout) -> Vec<SearchPath> {
    let mut places = Vec::new();
    for kind in [Kind::Skill, Kind::Command, Kind::Agent] {
        let wanted = |path| match kind {
            Kind::Skill => Wanted {
                path,
                shape: Shape::InEachFolder("SKILL.md".into()),
            },
            _ => markdown_below(path),
        };
        for (origin, folder) in folders(layout, kind) {
            places.push(SearchPath {
                kind,
                origin,
                prefix: String::new(),
                wanted: wanted(folder),
            });
        }
        for plugin in &layout.plugins {
            let paths = match kind {
                Kind::Skill => &plugin.skills,
                Kind::Command => &plugin.commands,
                Kind::Agent => &plugin.agents,
            };
            for path in paths {
                let single = match kind {
                    Kind::Skill => path::join(path, "SKILL.md"),
                    _ => path.clone(),
                };
                places.extend(
                    [file(single), wanted(path.clone())].map(|wanted| SearchPath {
                        kind,
                        origin: Origin::Plugin(plugin.root.clone()),
                        prefix: format!("{}:", plugin.name),
                        wanted,
                    }),
                );
            }
        }
    }
    places
}

/// The home's skills and commands beat the project's, and its agents do not. Nearer beats farther.
fn folders(layout: &Layout, kind: Kind) -> Vec<(Origin, String)> {
    let (name, in_project): (_, &[&str]) = match kind {
        Kind::Skill => ("skills", &[".claude", ".agents", ".codex"]),
        Kind::Command => ("commands", &[".claude"]),
        Kind::Agent => ("agents", &[".claude"]),
    };
    let shared = layout.agents_home.iter().filter(|_| kind == Kind::Skill);
    let homes = layout.claude_home.iter().chain(shared);
    let home = homes.map(|home| (Origin::Home, path::join(home, name)));
    let mut project = Vec::new();
    for directory in layout
        .furnished
        .iter()
        .rev()
        .filter(|_| layout.reads_project)
    {
        for folder in in_project
            .iter()
            .filter_map(|it| layout.folder(directory, it))
        {
            project.push((
                Origin::Project(directory.clone()),
                path::join(&folder, name),
            ));
        }
    }
    match kind {
        _ if layout.is_bare => Vec::new(),
        Kind::Agent => project.into_iter().chain(home).collect(),
        _ => home.chain(project).collect(),
    }
}
