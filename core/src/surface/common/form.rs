//! A server's form at a terminal: whether to fill it in, and then a question for each field.

use crate::frame::{Answer, FilledForm, Form};
use crate::prelude::*;
use crate::util::text::{one_line, printable};

/// The keywords that limit a number, a text and a list.
const LIMITS: [[&str; 2]; 3] = [
    ["minimum", "maximum"],
    ["minLength", "maxLength"],
    ["minItems", "maxItems"],
];

/// How far the person has come.
#[derive(Default)]
pub(super) struct Filling {
    /// The field that is being asked. `None` until they have agreed to answer.
    at: Option<usize>,
    content: serde_json::Map<String, Value>,
}

/// One property of a form's schema.
struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl Filling {
    fn field<'a>(&self, form: &'a Form) -> Option<Field<'a>> {
        let (name, schema) = form.schema["properties"]
            .as_object()?
            .iter()
            .nth(self.at?)?;
        let is_required = list(&form.schema["required"]).iter().any(|it| it == name);
        Some(Field {
            name,
            schema,
            is_required,
        })
    }

    /// The server's words stand behind a margin, so that they cannot pass for bingo's.
    pub(super) fn describe(&self, form: &Form) -> String {
        let behind_margin =
            |text: &str| String::from_iter(printable(text).lines().map(|it| format!("│ {it}\n")));
        match self.field(form) {
            Some(field) => behind_margin(&field.describe()),
            None => {
                one_line(&format!("The MCP server {} asks:", form.server))
                    + "\n"
                    + &behind_margin(&form.message)
            }
        }
    }

    pub(super) fn prompt(&self, form: &Form) -> &'static str {
        let Some(field) = self.field(form) else {
            return "[y]es, or [n]o: ";
        };
        match (field.schema["type"].as_str(), field.options().is_empty()) {
            (Some("array"), false) => "Numbers: ",
            (Some("array"), true) => "Texts, with commas between: ",
            (_, false) | (Some("number"), _) => "A number: ",
            (Some("integer"), _) => "A whole number: ",
            (Some("boolean"), _) => "[y]es, or [n]o: ",
            _ => "Text: ",
        }
    }

    /// Takes a trimmed line, and gives the answer once there is one. A line that does not fit is
    /// asked for again.
    pub(super) fn take(&mut self, form: &Form, line: &str) -> Option<Answer> {
        match self.field(form) {
            None if !yes_or_no(line)? => return Some(Answer::Deny { feedback: None }),
            None => {}
            Some(field) if line.is_empty() && field.may_be_left() => {}
            Some(field) => drop(self.content.insert(
                field.name.into(),
                field.parse(line).filter(|it| field.is_within_limits(it))?,
            )),
        }
        self.at = Some(self.at.map_or(0, |at| at + 1));
        let is_full = self.field(form).is_none();
        is_full.then(|| {
            Answer::Form(FilledForm {
                content: core::mem::take(&mut self.content),
            })
        })
    }
}

impl Field<'_> {
    fn may_be_left(&self) -> bool {
        !self.is_required || !self.schema["default"].is_null()
    }

    fn describe(&self) -> String {
        let mut text = String::from(self.schema["title"].as_str().unwrap_or(self.name));
        if let Some(description) = self.schema["description"].as_str() {
            text += &format!(": {description}");
        }
        for limit in LIMITS
            .into_iter()
            .flatten()
            .filter(|it| self.schema[it].is_number())
        {
            text += &format!(" ({limit} {})", self.schema[limit]);
        }
        match &self.schema["default"] {
            Value::Null if self.is_required => {}
            Value::Null => text += " (Enter leaves it out)",
            default => text += &format!(" (Enter gives {default})"),
        }
        for (at, (value, label)) in self.options().iter().enumerate() {
            let label = label.as_str().map_or(label.to_string(), one_line);
            text += &match value.as_str().filter(|_| !self.is_numbered()) {
                Some(value) => format!("\n{value}: {label}"),
                None => format!("\n{}. {label}", at + 1),
            };
        }
        text
    }

    /// Options that are numbers themselves are typed as they are.
    fn is_numbered(&self) -> bool {
        let is_number =
            |value: &Value| value.as_str().is_some_and(|it| it.parse::<usize>().is_ok());
        !self.options().iter().any(|(value, _)| is_number(value))
    }

    fn is_within_limits(&self, value: &Value) -> bool {
        let sizes = [
            value.as_f64(),
            value.as_str().map(|it| it.chars().count() as f64),
            value.as_array().map(|it| it.len() as f64),
        ];
        sizes.into_iter().zip(LIMITS).all(|(size, limits)| {
            let [least, most] = limits.map(|it| self.schema[it].as_f64());
            size.is_none_or(|size| {
                least.is_none_or(|it| size >= it) && most.is_none_or(|it| size <= it)
            })
        })
    }

    /// The values to choose from, each with its label.
    fn options(&self) -> Vec<(&Value, &Value)> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let plain = list(&schema["enum"]).iter().enumerate();
        let plain = plain.map(|(at, it)| (it, schema["enumNames"].get(at).unwrap_or(it)));
        let titled = list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"]));
        let titled =
            titled.filter_map(|it| Some((it.get("const")?, it.get("title").or(it.get("const"))?)));
        plain.chain(titled).collect()
    }

    fn parse(&self, line: &str) -> Option<Value> {
        let options = self.options();
        let choose = |word: &str| {
            let named = options.iter().find(|(value, _)| *value == word);
            let numbered = || {
                options
                    .get(word.parse::<usize>().ok()?.checked_sub(1)?)
                    .filter(|_| self.is_numbered())
            };
            named.or_else(numbered).map(|(value, _)| (*value).clone())
        };
        let words = |between| {
            line.split::<&[char]>(between)
                .map(str::trim)
                .filter(|it| !it.is_empty())
        };
        match (self.schema["type"].as_str(), options.is_empty()) {
            _ if line.is_empty() => None,
            (Some("array"), false) => words(&[' ', ',']).map(choose).collect(),
            (Some("array"), true) => Some(words(&[',']).collect()),
            (_, false) => choose(line),
            (Some("boolean"), _) => yes_or_no(line).map(Value::from),
            (Some("integer"), _) => line.parse::<i64>().ok().map(Value::from),
            (Some("number"), _) => serde_json::from_str(line).ok().filter(Value::is_number),
            _ => Some(line.into()),
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn yes_or_no(line: &str) -> Option<bool> {
    match line.to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_is_asked_until_its_line_fits() {
        let properties = json!({
            "name": {"type": "string"},
            "count": {"type": "integer", "maximum": 5},
            "size": {"enum": ["4", "1"]},
            "force": {"type": "boolean", "default": false},
            "tags": {
                "type": "array",
                "items": {"anyOf": [{"const": "a", "title": "A"}, {"const": "b"}]},
            },
        });
        let schema = json!({"properties": properties, "required": ["name", "force"]});
        let form = Form {
            server: "s".into(),
            message: String::new(),
            schema,
        };
        let mut filling = Filling::default();
        for line in ["maybe", "y", "", "main", "1.5", "6", "2", "2", "1", "", "3"] {
            assert_eq!(filling.take(&form, line), None, "{line}");
        }
        let content = json!({"name": "main", "count": 2, "size": "1", "tags": ["b", "a"]});
        let accepted = Answer::of_elicitation(&json!({"action": "accept", "content": content}));
        assert_eq!(filling.take(&form, "2, a"), Some(accepted));
    }
}
