//! Turns a web page into plain text, from the tokens of html5ever.
//!
//! No tree is built, so time and memory go by a page's size, whatever its nesting or its tables.
//! The text has no escapes, since a model copies names from it.

use std::cell::RefCell;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer,
};

/// Elements that stand on lines of their own, and those with an empty line around them too.
const LINES: &str = "address article aside caption dd details div dl dt fieldset figcaption figure \
    footer form header li main nav ol option section summary tr ul";
const PARAGRAPHS: &str = "blockquote h1 h2 h3 h4 h5 h6 hr p pre table title";

pub(crate) fn to_text(html: &str) -> String {
    let input = BufferQueue::default();
    input.push_back(html.into());
    let tokenizer = Tokenizer::new(Sink::default(), Default::default());
    // It pauses only if its sink asks for that.
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.0.into_inner().text
}

#[derive(Default)]
struct Sink(RefCell<Writer>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut writer = self.0.borrow_mut();
        match token {
            Token::CharacterTokens(text) if !writer.is_hidden => writer.write(&text),
            Token::TagToken(tag) => {
                writer.take_tag(&tag);
                let raw = match &*tag.name {
                    _ if tag.kind == TagKind::EndTag || tag.self_closing => None,
                    "script" => Some(RawKind::ScriptData),
                    "style" => Some(RawKind::Rawtext),
                    "textarea" => Some(RawKind::Rcdata),
                    _ => None,
                };
                writer.is_hidden = raw.is_some_and(|it| it != RawKind::Rcdata);
                return raw.map_or(TokenSinkResult::Continue, TokenSinkResult::RawData);
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

#[derive(Default)]
struct Writer {
    text: String,
    /// The white space that is owed before the next word.
    gap: Gap,
    /// What goes before that word, such as a bullet.
    mark: &'static str,
    /// The target of the link that is open.
    link: Option<String>,
    is_in_pre: bool,
    /// In a script or a style.
    is_hidden: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    #[default]
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

impl Writer {
    fn take_tag(&mut self, tag: &Tag) {
        let (name, is_start) = (&*tag.name, tag.kind == TagKind::StartTag);
        let attribute = |wanted| {
            tag.attrs
                .iter()
                .find(|it| &*it.name.local == wanted)
                .map(|it| &*it.value)
        };
        let is_in = |list: &str| list.split(' ').any(|it| it == name);
        match name {
            "br" if self.is_in_pre => self.write("\n"),
            "pre" => self.is_in_pre = is_start,
            // Code is left as it would be copied.
            _ if self.is_in_pre && !is_in(LINES) => {}
            "a" => {
                if let Some(target) = self.link.take() {
                    self.write(&format!(" <{target}>"));
                }
                let leads_away = |it: &&str| {
                    !["#", "data:", "javascript:"]
                        .iter()
                        .any(|no| it.starts_with(no))
                };
                self.link = attribute("href").filter(leads_away).map(String::from);
            }
            "img" => self.write(&format!(" {} ", attribute("alt").unwrap_or_default())),
            "td" | "th" => self.widen(Gap::Cell),
            "br" => self.widen(Gap::Line),
            "li" => self.mark = if is_start { "- " } else { "" },
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.mark = if is_start { "# " } else { "" },
            _ => {}
        }
        if is_in(PARAGRAPHS) {
            self.widen(Gap::Paragraph);
        } else if is_in(LINES) {
            self.widen(Gap::Line);
        }
    }

    fn widen(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    fn write(&mut self, text: &str) {
        if self.is_in_pre {
            return self.push(text);
        }
        for (index, word) in text.split(|c: char| c.is_ascii_whitespace()).enumerate() {
            if index > 0 {
                self.widen(Gap::Space);
            }
            self.push(word);
        }
    }

    fn push(&mut self, word: &str) {
        if word.is_empty() {
            return;
        }
        self.text += match std::mem::take(&mut self.gap) {
            _ if self.text.is_empty() => "",
            Gap::Line if self.text.ends_with('\n') => "",
            Gap::None => "",
            Gap::Space => " ",
            Gap::Cell => " | ",
            Gap::Line => "\n",
            Gap::Paragraph => "\n\n",
        };
        self.text += std::mem::take(&mut self.mark);
        self.text += word;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_names_its_links_and_its_layout() {
        for (html, text) in [
            (
                "<script>a<b></script><style>c</style>d_e &amp;\n <a href=/f>g</a>.",
                "d_e & g </f>.",
            ),
            (
                "<h2>a</h2><pre>b:\n\t<a href=/c>c</a>  d</pre><ul><li>e<li>f",
                "# a\n\nb:\n\tc  d\n\n- e\n- f",
            ),
            (
                "<table><tr><td colspan=3>a<td rowspan=2>b<tfoot><tr><td>c",
                "a | b\nc",
            ),
            (
                "<dl><div><dt>a<dd>b</div></dl><section>c</section><hr>d",
                "a\nb\nc\n\nd",
            ),
            (&("<div>".repeat(20_000) + "deep"), "deep"),
        ] {
            assert_eq!(to_text(html), text);
        }
    }
}
