//! What stands in `WebFetch(domain:HOST)`: one host on any port, or with `*` several.

use url::{Host, Url};

use super::{Rule, Scope, matches_pieces};
use crate::prelude::*;

/// A URL's host as rules are compared with it. The parser has settled its case and its spelling.
pub(crate) fn host_of(url: &Url) -> Option<String> {
    Some(url.host_str()?.trim_end_matches('.').into())
}

impl Rule {
    pub(in crate::permission) fn allows_host(&self, host: &str) -> bool {
        let pattern = self.content().and_then(|it| it.strip_prefix("domain:"));
        let pattern = pattern.and_then(|it| Host::parse(it.trim()).ok());
        pattern.is_some_and(|it| matches(&it.to_string(), host))
    }

    /// A restriction may have a URL or a bare host too. One with no host in it covers them all.
    pub(in crate::permission) fn restricts_host(&self, host: &str) -> bool {
        let Some(content) = self.content() else {
            return false;
        };
        let written = content.strip_prefix("domain:").unwrap_or(content).trim();
        let written = written.split_once("://").map_or(written, |(_, rest)| rest);
        let url = Url::parse(&format!("http://{written}")).ok();
        url.as_ref()
            .and_then(host_of)
            .is_none_or(|it| matches(&it, host))
    }

    /// What stands in its parentheses, if it is no path and no command.
    pub(in crate::permission) fn content(&self) -> Option<&str> {
        match &self.scope {
            Scope::Name(content) => Some(content),
            _ => None,
        }
    }
}

fn matches(pattern: &str, host: &str) -> bool {
    let pieces = Vec::from_iter(pattern.trim_end_matches('.').split('*').map(String::from));
    matches_pieces(&pieces, host)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permission::rule::Base;

    #[test]
    fn a_host_is_allowed_narrowly_and_restricted_widely() {
        let base = Base {
            directory: "/",
            home: None,
            tools: &[],
        };
        for (content, url, allows, restricts) in [
            ("domain:A.test", "https://me@a.TEST.:8/x", true, true),
            ("domain:a.test", "http://a.test@b.test/", false, false),
            ("domain:a.test", "http://sub.a.test/", false, false),
            ("domain:*.a.test", "http://sub.a.test/", true, true),
            (
                "domain:bücher.test",
                "http://xn--bcher-kva.test/",
                true,
                true,
            ),
            ("domain:127.0.0.1", "http://0x7f.1/", true, true),
            ("domain:[::1]", "http://[0::1]:80/", true, true),
            ("https://a.test:8/x/*", "http://a.test/", false, true),
            ("a.test", "http://b.test/", false, false),
            ("no host at all", "http://b.test/", false, true),
        ] {
            let rule = Rule::parse(&format!("WebFetch({content})"), base).unwrap();
            let host = host_of(&Url::parse(url).unwrap()).unwrap();
            let found = (rule.allows_host(&host), rule.restricts_host(&host));
            assert_eq!(found, (allows, restricts), "{content} {url}");
        }
    }
}
