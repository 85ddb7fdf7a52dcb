//! The fields between the two `---` lines at the top of a file.
//!
//! They are meant to be YAML, and in one real agent file in seven they are not: a description has a
//! colon in it, or runs on unindented. Then each key is read alone, as YAML if that works and else
//! as text, so that one bad line loses no restriction in another.

use saphyr_parser::{Event, Parser};

use crate::permission::rule::split_list;
use crate::prelude::*;

/// Real front matter has a few kilobytes.
const BYTE_LIMIT: usize = 64 << 10;
/// What only describes a file, and so is passed over with no word.
const LABELS: [&str; 9] = [
    "color",
    "license",
    "version",
    "metadata",
    "compatibility",
    "author",
    "tags",
    "category",
    "title",
];

/// The keys that may restrict. Where the whole is not YAML, these are looked for harder.
const RESTRICTING: [&str; 7] = [
    "tools",
    "allowed-tools",
    "disallowed-tools",
    "disable-model-invocation",
    "user-invocable",
    "permissionMode",
    "maxTurns",
];

/// A file's fields. Whoever reads one takes it, so that those left over can be named.
#[derive(Debug, Default)]
pub(super) struct FrontMatter(Vec<(String, Field)>);

/// No field that bingo reads is deeper than a list.
#[derive(Debug, PartialEq)]
enum Field {
    Text(String),
    List(Vec<String>),
    Other,
}

/// The fields and the body of a file. It fails where fields might be lost.
pub(super) fn split(text: &str) -> Result<(FrontMatter, &str), String> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let text = text.trim_start();
    let mut lines = text.split_inclusive('\n');
    let Some(start) = lines.next().filter(|line| is_fence(line)).map(str::len) else {
        return Ok((FrontMatter::default(), text));
    };
    let mut end = start;
    for line in lines {
        if is_fence(line) {
            // Text that was copied from a web page may have no-break spaces.
            let source = &text[start..end].replace('\u{a0}', " ");
            if source.contains(|c: char| c.is_control() && !c.is_ascii_whitespace()) {
                return Err("its front matter has a control character".into());
            }
            let fields = yaml(source).unwrap_or_else(|| key_by_key(source));
            return Ok((FrontMatter(fields), &text[end + line.len()..]));
        }
        end += line.len();
        if end > BYTE_LIMIT {
            return Err("its front matter is over 64 KiB".into());
        }
    }
    Err("its front matter has no closing `---`".into())
}

/// `None` unless the source is a YAML mapping with plain keys. Aliases are refused: no real file
/// has one, and `*.ts` looks like one.
fn yaml(source: &str) -> Option<Vec<(String, Field)>> {
    let mut fields = Vec::new();
    let mut key = None;
    let mut collection = Field::Other;
    let mut depth = 0;
    for event in Parser::new_from_str(source) {
        match (event.ok()?.0, depth) {
            (Event::Alias(_), _) | (Event::Scalar(..) | Event::SequenceStart(..), 0) => {
                return None;
            }
            (Event::Scalar(text, ..), 1) => match key.take() {
                Some(key) => fields.push((key, Field::Text(text.into()))),
                None => key = Some(text.into()),
            },
            (Event::Scalar(text, ..), _) => {
                if let Field::List(items) = &mut collection {
                    items.push(text.into());
                }
            }
            (Event::SequenceStart(..), 1) => {
                collection = Field::List(Vec::new());
                depth += 1;
            }
            (Event::SequenceStart(..) | Event::MappingStart(..), _) => {
                collection = Field::Other;
                depth += 1;
            }
            (Event::SequenceEnd | Event::MappingEnd, _) => {
                depth -= 1;
                if depth == 1 {
                    fields.push((
                        key.take()?,
                        core::mem::replace(&mut collection, Field::Other),
                    ));
                }
            }
            _ => {}
        }
    }
    Some(fields)
}

/// Reads each key alone, as YAML if that works and else as text.
fn key_by_key(source: &str) -> Vec<(String, Field)> {
    let first = source
        .lines()
        .find(|it| !it.trim().is_empty())
        .unwrap_or_default();
    let margin = &first[..first.len() - first.trim_start().len()];
    let lines = source
        .lines()
        .map(|it| it.strip_prefix(margin).unwrap_or(it));
    let mut fields = Vec::new();
    for block in blocks(lines) {
        fields.extend(yaml(&block).unwrap_or_else(|| {
            // A restriction may have been indented under it by mistake.
            let parts = blocks(
                block
                    .lines()
                    .map(|it| if restricts(it) { it.trim_start() } else { it }),
            );
            let read = |part: &String| yaml(part).unwrap_or_else(|| vec![as_text(part)]);
            parts.iter().flat_map(read).collect()
        }));
    }
    fields
}

/// Each unindented `key:` with the indented lines and list items under it.
fn blocks<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let is_in_key = |c: char| c.is_ascii_alphanumeric() || "-_\"'".contains(c);
    let mut blocks: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in lines {
        let mut line = line.replace('\t', "  ");
        if restricts(&line) && !restricts_with(&line, ':') {
            line = line.replacen('=', ": ", 1);
        }
        let key = line.split_once(':').map_or("", |(key, _)| key.trim_end());
        let is_unfinished = |it: &String| restricts(it) && it.trim_end().ends_with([':', ',']);
        let continues = line.is_empty() || line.starts_with([' ', '-', '#', ']']);
        if !continues && !key.is_empty() && key.chars().all(is_in_key) {
            blocks.push(String::new());
            is_open = true;
        } else if let Some(item) = line.strip_prefix("* ") {
            line = format!("- {item}");
        } else if !continues && blocks.last().is_some_and(is_unfinished) {
            line.insert(0, ' ');
        } else {
            is_open &= continues;
        }
        if let Some(block) = blocks.last_mut().filter(|_| is_open) {
            *block += &format!("{line}\n");
        }
    }
    blocks
}

/// Whether a line starts with a key that may restrict.
fn restricts(line: &str) -> bool {
    restricts_with(line, ':') || restricts_with(line, '=')
}

fn restricts_with(line: &str, separator: char) -> bool {
    let key = line.split_once(separator).map_or("", |(key, _)| key.trim());
    !key.contains(' ') && RESTRICTING.iter().any(|it| is_same_key(it, key))
}

fn as_text(block: &str) -> (String, Field) {
    let (key, value) = block.split_once(':').unwrap_or_default();
    let lines: Vec<&str> = value.trim().lines().map(str::trim).collect();
    let items: Option<Vec<&str>> = lines.iter().map(|it| it.strip_prefix("- ")).collect();
    let field = match items {
        Some(items) if value.starts_with('\n') => {
            Field::List(items.into_iter().map(String::from).collect())
        }
        _ => Field::Text(lines.join(" ")),
    };
    (key.trim().into(), field)
}

/// `allowed-tools`, `allowed_tools` and `allowedTools` are one key.
fn is_same_key(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|key| {
        let letters = key.bytes().filter(u8::is_ascii_alphanumeric);
        letters.map(|it| it.to_ascii_lowercase())
    });
    one.eq(other)
}

impl FrontMatter {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every value of a key, but for those that are null.
    fn take(&mut self, key: &str) -> Vec<Field> {
        let taken = self.0.extract_if(.., |(name, _)| is_same_key(name, key));
        let is_null = |field: &Field| matches!(field, Field::Text(text) if matches!(text.trim(), "" | "~" | "null"));
        taken.map(|(_, it)| it).filter(|it| !is_null(it)).collect()
    }

    /// The first value, since a description that runs on may look like more keys.
    pub(super) fn text(&mut self, key: &str) -> Option<String> {
        match self.take(key).into_iter().next()? {
            Field::Text(text) => Some(text.trim().into()),
            // As in `argument-hint: [file]`.
            Field::List(items) => Some(format!("[{}]", items.join(", "))),
            Field::Other => None,
        }
    }

    /// For a key that may restrict, and so must have one reading.
    fn single(&mut self, key: &str) -> Result<Option<Field>, String> {
        let mut values = self.take(key);
        values.dedup();
        if values.len() > 1 {
            return Err(format!("{key} is given twice"));
        }
        Ok(values.pop())
    }

    /// The items of a list. One text is a list of one.
    pub(super) fn items(&mut self, key: &str) -> Result<Option<Vec<String>>, String> {
        match self.single(key)? {
            None => Ok(None),
            Some(Field::List(items)) => Ok(Some(items)),
            Some(Field::Text(text)) => Ok(Some(vec![text])),
            Some(Field::Other) => Err(format!("{key} must be a list")),
        }
    }

    /// The items of a list, each split at the commas and spaces outside parentheses.
    pub(super) fn words(&mut self, key: &str) -> Result<Option<Vec<String>>, String> {
        // A list that was not YAML still has its brackets and quotes.
        let bare = |word: &str| word.trim_matches(['[', ']', '"', '\'']).to_owned();
        let split = |items: Vec<String>| {
            let words = items.iter().flat_map(|item| split_list(item)).map(bare);
            words.filter(|word| !word.is_empty()).collect()
        };
        Ok(self.items(key)?.map(split))
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<Option<bool>, String> {
        let word = match self.single(key)? {
            None => return Ok(None),
            Some(Field::Text(word)) => word.trim().to_ascii_lowercase(),
            Some(_) => String::new(),
        };
        match word.as_str() {
            "true" | "yes" | "on" | "1" => Ok(Some(true)),
            "false" | "no" | "off" | "0" => Ok(Some(false)),
            _ => Err(format!("{key} must be true or false")),
        }
    }

    /// A remark on the keys that nobody has taken, if there are any but labels.
    pub(super) fn passed_over(self) -> Option<String> {
        let is_label = |key: &str| LABELS.iter().any(|label| is_same_key(key, label));
        let keys = self.0.iter().map(|(key, _)| key.as_str());
        let keys: BTreeSet<&str> = keys.filter(|key| !is_label(key)).collect();
        let keys = Vec::from_iter(keys).join(", ");
        (!keys.is_empty()).then(|| format!("{keys} (bingo has no use for that)"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(source: &str) -> FrontMatter {
        split(&format!("---\n{source}\n---\nbody")).unwrap().0
    }

    #[test]
    fn a_description_is_read_as_people_write_it() {
        for (written, read) in [
            ("Use when: x\\n<example>a: b", "Use when: x\\n<example>a: b"),
            (">-\n  one\n  two\nmetadata:\n  a: [1, {b: 2}]", "one two"),
            ("\"quoted: yes\" # why", "quoted: yes"),
            ("first\nand more: of it\n  indented\nuser: hello", "first"),
            ("a: b\n  c", "a: b c"),
            ("[file] [line]", "[file] [line]"),
            ("[file]", "[file]"),
        ] {
            let mut fields = fields(&format!("description: {written}"));
            assert_eq!(fields.text("description").unwrap(), read);
        }
    }

    #[test]
    fn a_list_is_the_same_in_every_form_and_beside_a_bad_line() {
        for written in [
            "tools: Read, Bash(git add *)",
            "tools: Read Bash(git add *)",
            "Tools : [\"Read\", 'Bash(git add *)']",
            "tools: [Read, Bash(git add *)",
            "tools: [\n  Read,\n  Bash(git add *)\n]",
            "tools:\n  - Read\n  - Bash(git add *)",
            "tools:\n- Read\n# why\n- Bash(git add *)",
            "tools:\n\t- Read\n\t- Bash(git add *)",
            "tools:\nRead, Bash(git add *)",
            "tools: Read,\nBash(git add *)\nand Write never",
            "tools:\n* Read\n* Bash(git add *)",
            "tools = Read, Bash(git add *)",
            "name: a\n tools: Read, Bash(git add *)",
            "metadata:\n  tools: Write\ntools: Read, Bash(git add *)",
            "tools:Read,Bash(git add *)",
            "tools:\u{a0}Read,\u{a0}Bash(git\u{a0}add *) ",
        ] {
            for before in ["", "description: a: b\nthat runs on\n", "a: *b\n"] {
                let words = fields(&format!("{before}{written}")).words("tools");
                assert_eq!(
                    words.unwrap().unwrap(),
                    ["Read", "Bash(git add *)"],
                    "{written}"
                );
            }
        }
    }

    #[test]
    fn keys_that_are_all_indented_are_keys() {
        let mut fields = fields("  description: a: b\n  name: c");
        assert_eq!(fields.text("name").unwrap(), "c");
    }

    #[test]
    fn a_restriction_with_no_one_reading_is_a_mistake() {
        assert!(fields("tools: a\ntools: b").words("tools").is_err());
        assert!(fields("tools:\n  write: false").words("tools").is_err());
        assert!(fields("hidden: maybe").flag("hidden").is_err());
        assert_eq!(fields("is_hidden: YES").flag("is-hidden"), Ok(Some(true)));
        assert!(split("---\ntools: a\n").is_err());
    }

    #[test]
    fn a_file_with_no_fields_is_all_body() {
        assert_eq!(
            split("# a\n---\nb: c\n---").unwrap().1,
            "# a\n---\nb: c\n---"
        );
        assert_eq!(split("---\n---\nbody").unwrap().1, "body");
    }
}
