//! What was written for Claude Code or Codex, as the lowest layers of the settings: [`claude`]
//! reads the settings files, [`plugin`] the plugins, and [`project`] the Markdown.
//!
//! Unlike in bingo's own settings, a mistake costs only its entry. What restricts binds at once,
//! and what runs or grants is taken out again unless its origin is trusted.

mod claude;
mod plugin;

use super::layers::Setting;
use super::sources::{Cx, Scope};
use super::{Layers, Notice, Workspace, policy};
use crate::config::{Environment, Options};
use crate::lookup::Suspend;
use crate::permission::Policy;
use crate::prelude::*;
use crate::project::{self, Finding, Gated, Layout, Library, Origin, Reader, Standing, Trust};
use crate::tool;
use crate::util::text::head;

/// How much of one file's line a notice has. `bingo config` has all of it.
const NOTICE_BYTES: usize = 4000;

/// All that these files give, besides settings.
#[derive(Default)]
pub(crate) struct Foreign {
    pub layout: Layout,
    pub library: Library,
    /// The deny and ask rules of every layer, which decide what may be read.
    pub restrictions: Policy,
    /// The Markdown files that are not in the library.
    pub findings: Vec<Finding>,
    /// What needs trust, whether or not it has it.
    pub gated: Vec<Gated>,
    /// The links among the Markdown files that lead out of the repository.
    pub outside: Vec<Gated>,
    pub passed_over: Vec<PassedOver>,
    /// The servers of `.mcp.json` that do not start. Trust covers them all the same.
    pub disabled_servers: Vec<Setting>,
}

/// A key, or part of its value, that has no effect.
#[derive(Clone)]
pub(crate) struct PassedOver {
    pub source: String,
    pub what: String,
    pub why: String,
    needs_trust: bool,
}

impl PassedOver {
    fn new(source: &str, what: &str, why: &str) -> PassedOver {
        PassedOver {
            source: source.into(),
            what: what.into(),
            why: why.into(),
            needs_trust: false,
        }
    }

    pub(super) fn key(setting: &Setting, why: &str) -> PassedOver {
        PassedOver::new(&setting.source, &setting.key.join("."), why)
    }

    /// For one entry of a list.
    pub(super) fn item(setting: &Setting, item: &str, why: &str) -> PassedOver {
        let what = format!("{} {}", setting.key.join("."), head(item, 200));
        PassedOver::new(&setting.source, &what, why)
    }
}

impl Layers {
    /// Adds every setting of these files, trusted or not, until [`Layers::complete_foreign`].
    pub(super) fn add_foreign_files(&mut self, cx: &Cx) -> Result<(), Suspend> {
        self.foreign.layout = layout(cx.environment, cx.options, cx.workspace)?;
        let cwd = &cx.workspace.cwd;
        for given in &cx.options.plugin_dirs {
            plugin::add(cx.results, cx.environment, given, cwd, self)?;
        }
        claude::add(cx.results, cx.environment, cwd, self)
    }

    /// Takes the servers of `.mcp.json` out that a `disabledMcpjsonServers` names.
    pub(super) fn drop_disabled_servers(&mut self) {
        let lists = self.all("disabledMcpjsonServers");
        let names: Vec<String> = lists.flat_map(Setting::texts).map(String::from).collect();
        let is_disabled = |it: &mut Setting| {
            it.is_mcp_server() && it.source.ends_with("/.mcp.json") && names.contains(&it.key[1])
        };
        self.foreign.disabled_servers = self.settings.extract_if(.., is_disabled).collect();
    }

    /// Reads the Markdown, now that every deny rule is known, and holds back what lacks trust.
    pub(super) fn complete_foreign(&mut self, cx: &Cx) -> Result<(), Suspend> {
        let results = cx.results;
        let home = policy::resolve_home(results, cx.environment)?;
        self.foreign.restrictions = Policy {
            deny: policy::rules(self, "permissions/deny", home.as_deref())?,
            ask: policy::rules(self, "permissions/ask", home.as_deref())?,
            cwd: cx.workspace.cwd.clone(),
            home,
            ..Policy::default()
        };
        let foreign = &mut self.foreign;
        // These records are read now, since to wait for them later would mean to parse twice.
        let layout = &foreign.layout;
        let home = layout.claude_home.as_ref().map(|_| Origin::Home);
        for origin in layout
            .furnished
            .iter()
            .cloned()
            .map(Origin::Project)
            .chain(home)
        {
            layout.trust.standing(results, &origin, &[])?;
        }
        let mut reader = Reader::new(results, &foreign.layout, &foreign.restrictions);
        let has_skills = !cx.options.disable_slash_commands;
        foreign.library = Library::find(&mut reader, &tool::names(), has_skills)?;
        foreign.gated.extend(foreign.library.gated());
        foreign.findings = reader.findings;
        foreign.outside = reader.outside;

        let origins: BTreeSet<Origin> = foreign.gated.iter().map(|it| it.origin.clone()).collect();
        for origin in origins {
            let foreign = &self.foreign;
            let standing = foreign
                .layout
                .trust
                .standing(results, &origin, &foreign.gated)?;
            if standing != Standing::Trusted {
                self.distrust(&origin, &standing.advice(&origin));
            }
        }
        Ok(())
    }

    fn distrust(&mut self, origin: &Origin, advice: &str) {
        self.foreign.library.distrust(origin, advice);
        let is_held =
            |it: &mut Setting| it.origin.as_ref() == Some(origin) && claude::needs_trust(it);
        for setting in self.settings.extract_if(.., is_held) {
            self.foreign.passed_over.push(PassedOver {
                needs_trust: true,
                ..PassedOver::key(&setting, advice)
            });
        }
    }
}

fn layout(
    environment: &Environment,
    options: &Options,
    workspace: &Workspace,
) -> Result<Layout, Suspend> {
    let scopes = Scope::chosen(options)?;
    let reads = |scope| scopes.contains(&scope);
    // Whoever names a scope in `--setting-sources` has asked for its files.
    let is_named = |scope| options.setting_sources.is_some() && reads(scope);
    let homes = workspace.agent_homes.clone();
    let [claude_home, agents_home, codex_home] = homes.map(|it| it.filter(|_| reads(Scope::User)));
    Ok(Layout {
        chain: workspace.chain.clone(),
        furnished: workspace.furnished.clone(),
        home_folders: workspace.home_folders.clone(),
        claude_home,
        agents_home,
        codex_home,
        reads_project: reads(Scope::Project),
        reads_local: reads(Scope::Local),
        is_bare: options.bare,
        plugins: Vec::new(),
        project: workspace
            .furnished
            .last()
            .unwrap_or(&workspace.project)
            .clone(),
        trust: Trust {
            store: environment.data_directory(),
            is_project_trusted_by_flag: options.trust_project
                || is_named(Scope::Project)
                || is_named(Scope::Local),
            is_home_trusted_by_flag: is_named(Scope::User),
        },
    })
}

/// One line for each settings file, and then one for each Markdown file that is passed over.
pub(super) fn notices(passed_over: &[PassedOver], findings: &[Finding]) -> Vec<Notice> {
    let mut by_source: BTreeMap<&str, Vec<&PassedOver>> = BTreeMap::new();
    for entry in passed_over {
        by_source.entry(&entry.source).or_default().push(entry);
    }
    let mut notices = Vec::new();
    for (source, entries) in by_source {
        let mut by_reason: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        for entry in &entries {
            let reason = (!entry.needs_trust, &entry.why);
            by_reason.entry(reason).or_default().insert(&entry.what);
        }
        let clause = |((_, why), whats)| format!("{} ({why})", Vec::from_iter(whats).join(", "));
        let clauses: Vec<String> = by_reason.into_iter().map(clause).collect();
        let text = format!("{source}: passed over: {}", clauses.join("; "));
        let needs_trust = entries.iter().any(|entry| entry.needs_trust);
        let code = if needs_trust {
            "UNTRUSTED_PROJECT"
        } else {
            "UNKNOWN_SETTING"
        };
        notices.push((code, head(&text, NOTICE_BYTES).into()));
    }
    let files = project::notices(findings).into_iter();
    notices.extend(files.map(|text| (project::NOTICE, text)));
    notices
}
