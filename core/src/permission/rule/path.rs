use super::Base;
use crate::prelude::*;
use crate::util::path;

/// The rule for exactly this path.
pub(crate) fn exact_path(tool: &str, path: &str) -> String {
    let escaped: String = path
        .chars()
        .flat_map(|c| {
            "*?[]{}!\\"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect();
    format!("{tool}(/{escaped})")
}

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    /// The directory that the pattern starts in, taken literally.
    pub anchor: String,
    glob: String,
    /// For a rule that restricts: a directory, and a glob that holds at any depth under it.
    wider: Option<(String, String)>,
}

impl PathPattern {
    pub(super) fn new(content: &str, base: Base) -> Result<PathPattern, &'static str> {
        if [('[', ']'), ('{', '}')]
            .iter()
            .any(|&(open, close)| unescaped(content, open) != unescaped(content, close))
        {
            return Err("a bracket or a brace is not closed");
        }
        let (directory, rest, is_relative) = match content {
            _ if content.starts_with("//") => ("/", &content[2..], false),
            _ if content == "~" || content.starts_with("~/") => {
                (base.home.ok_or("HOME is not set")?, &content[1..], false)
            }
            _ => (base.directory, content, !content.starts_with('/')),
        };
        let parts: Vec<&str> = rest
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        let is_bare_name = is_relative
            && !content.trim_end_matches('/').contains('/')
            && !matches!(parts.as_slice(), [] | [".."]);
        if is_bare_name {
            let glob = format!("**/{}", parts.concat());
            return Ok(PathPattern {
                anchor: directory.into(),
                wider: Some(("/".into(), glob.clone())),
                glob,
            });
        }
        let literal = parts
            .iter()
            .take_while(|part| !part.contains(['*', '?', '[', '{', '\\']))
            .count();
        let wider = match content.strip_prefix('/') {
            _ if parts.contains(&"..") => None,
            // One slash means the project, but whoever denies /etc/** means the root.
            Some(_) if !content.starts_with("//") => Some(("/".into(), parts.join("/"))),
            _ => is_relative.then(|| (directory.into(), format!("**/{}", parts.join("/")))),
        };
        let anchor = path::normalize(&path::join(directory, &parts[..literal].join("/")));
        Ok(PathPattern {
            anchor,
            glob: parts[literal..].join("/"),
            wider,
        })
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        covers(&self.anchor, &self.glob, path)
    }

    /// The wider reading that a deny or an ask rule gets. `real_anchor` is the anchor with its
    /// symlinks followed.
    pub(crate) fn restricts(&self, real_anchor: &str, path: &str) -> bool {
        self.matches(path)
            || covers(real_anchor, &self.glob, path)
            || self
                .wider
                .iter()
                .any(|(under, glob)| covers(under, glob, path))
    }
}

fn unescaped(text: &str, wanted: char) -> usize {
    text.matches(wanted).count() - text.matches(&format!("\\{wanted}")).count()
}

/// A glob covers what it matches, and everything below that.
fn covers(anchor: &str, glob: &str, path: &str) -> bool {
    let Some(rest) = path::below(anchor, path) else {
        return false;
    };
    let glob = glob.strip_suffix("/**").unwrap_or(glob);
    // The slash in front keeps a leading `!` from negating the glob.
    let (pattern, rest) = (format!("/{glob}"), format!("/{rest}"));
    matches!(glob, "" | "**")
        || path::ancestors(&rest)
            .take_while(|above| *above != "/")
            .any(|above| glob_matcher::glob_match(&pattern, above))
}
