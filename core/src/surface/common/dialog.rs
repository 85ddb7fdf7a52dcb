//! A question as a person sees and answers it.

use super::console::{Console, Style};
use crate::frame::{Answer, Preview, Question};
use crate::prelude::*;
use crate::util::text::{one_line, printable};

/// Each line of what is to be approved stands behind a margin, so that it cannot pass for the
/// question itself.
pub(super) fn describe(console: &Console, question: &Question) -> String {
    let mut lines = Vec::new();
    match question {
        Question::Permission {
            tool,
            summary,
            reason,
            preview,
            ..
        } => {
            lines.push(console.paint(Style::Bold, &one_line(&format!("Allow {tool}? ({reason})"))));
            let shown = match preview {
                Some(
                    Preview::Diff { unified: shown } | Preview::Command { command: shown, .. },
                ) => shown,
                None => summary,
            };
            lines.extend(printable(shown).lines().map(|line| {
                let style = match (preview, line.chars().next()) {
                    (Some(Preview::Diff { .. }), Some('+')) => Style::Green,
                    (Some(Preview::Diff { .. }), Some('-')) => Style::Red,
                    (Some(Preview::Diff { .. }), _) => Style::Dim,
                    _ => Style::Cyan,
                };
                format!("│ {}", console.paint(style, line))
            }));
        }
        Question::Question {
            question, options, ..
        } => {
            lines.push(console.paint(Style::Bold, &one_line(question)));
            let described = options.iter().map(|option| {
                [Some(&option.label), option.description.as_ref()]
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect::<Vec<_>>()
            });
            lines.extend(options.iter().zip(described).map(|(option, words)| {
                format!("│ {}. {}", option.id, one_line(&words.join(": ")))
            }));
        }
    }
    lines.join("\n") + "\n"
}

pub(super) fn prompt(question: &Question) -> &'static str {
    match question {
        Question::Permission {
            session_scope: Some(_),
            ..
        } => "[y]es, [a]lways, or [n]o and why: ",
        Question::Permission { .. } => "[y]es, or [n]o and why: ",
        Question::Question { multi: true, .. } => "Numbers, or your own answer: ",
        Question::Question { .. } => "A number, or your own answer: ",
    }
}

/// Gives `None` if the question must be put again.
pub(super) fn parse_answer(question: &Question, line: &str) -> Option<Answer> {
    let (first, rest) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    match (question, line.to_lowercase().as_str()) {
        (_, "") => None,
        (Question::Permission { .. }, "y" | "yes") => Some(Answer::AllowOnce { input: None }),
        (Question::Permission { session_scope, .. }, "a" | "always") => session_scope
            .clone()
            .map(|scope| Answer::AllowSession { scope }),
        (Question::Permission { .. }, _) => {
            let reason = if matches!(first.to_lowercase().as_str(), "n" | "no") {
                rest.trim()
            } else {
                line
            };
            Some(Answer::Deny {
                feedback: (!reason.is_empty())
                    .then(|| format!("The user denied this call: {reason}")),
            })
        }
        (Question::Question { options, multi, .. }, _) => {
            let ids: Vec<String> = line
                .split([' ', ','])
                .filter(|id| !id.is_empty())
                .map(String::from)
                .collect();
            let is_choice = (ids.len() == 1 || *multi && !ids.is_empty())
                && ids
                    .iter()
                    .all(|id| options.iter().any(|option| option.id == *id));
            Some(if is_choice {
                Answer::Choice { ids }
            } else {
                Answer::Text { text: line.into() }
            })
        }
    }
}
