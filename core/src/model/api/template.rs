//! Reads an event that differs from the last only in its text, without parsing it. A long reply is
//! tens of thousands of those, and parsing them was most of its cost.

use crate::prelude::*;

/// An event up to the text that is its last value, two objects deep.
pub(super) struct Template(Vec<u8>);

impl Template {
    /// `text` must have been borrowed from `event` by a parser. If not, there is none.
    pub(super) fn of(event: &[u8], text: &str) -> Option<Template> {
        let start = text.as_ptr().addr().checked_sub(event.as_ptr().addr())?;
        let template = Template(event.get(..start)?.into());
        (template.text_of(event) == Some(text)).then_some(template)
    }

    /// `None` if the event has another form, or its text has an escape.
    pub(super) fn text_of<'a>(&self, event: &'a [u8]) -> Option<&'a str> {
        let rest = event.strip_prefix(self.0.as_slice())?;
        let end = rest
            .iter()
            .position(|it| matches!(it, b'"' | b'\\' | ..b' '))?;
        let (text, rest) = rest.split_at(end);
        // The API pads its events with spaces.
        let marks = rest.iter().filter(|it| **it != b' ');
        str::from_utf8(text).ok().filter(|_| marks.eq(b"\"}}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_event_of_the_same_form_is_read() {
        let first = r#"{"i":0,"d":{"t":"one"}}"#;
        let template = Template::of(first.as_bytes(), &first[17..20]).unwrap();
        let read = |event: &'static str| template.text_of(event.as_bytes());
        assert_eq!(read(r#"{"i":0,"d":{"t":"a 漢}"}  }"#), Some("a 漢}"));
        for other in [
            r#"{"i":1,"d":{"t":"a"}}"#,
            r#"{"i":0,"d":{"t":"a\n"}}"#,
            r#"{"i":0,"d":{"t":"a\"}}"#,
            r#"{"i":0,"d":{"t":"a","s":"b"}}"#,
            r#"{"i":0,"d":{"t":"a"}"#,
            "{\"i\":0,\"d\":{\"t\":\"\t\"}}",
        ] {
            assert_eq!(read(other), None, "{other}");
        }
    }

    #[test]
    fn a_text_that_is_a_copy_or_not_the_last_value_makes_no_template() {
        let event = r#"{"d":{"t":"one"},"i":0}"#;
        assert!(Template::of(event.as_bytes(), &event[11..14]).is_none());
        assert!(Template::of(br#"{"d":{"t":"one"}}"#, &String::from("one")).is_none());
    }
}
