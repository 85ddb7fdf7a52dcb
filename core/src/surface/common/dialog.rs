//! A question as a person at a terminal sees it, and what their reply means.
//!
//! These are pure functions of the question, and for a form of how far it is filled in.
//! `interactive` decides when it is asked.

use super::console::{Console, Style};
use super::form::Filling;
use crate::frame::{Answer, Preview, Question};
use crate::prelude::*;
use crate::util::text::{one_line, printable};

/// The question, above the line editor.
///
/// Each line of what is to be approved stands behind a margin, so that it cannot pass for the
/// question itself.
pub(super) fn describe(console: &Console, question: &Question, filling: &Filling) -> String {
    let mut lines = Vec::new();
    match question {
        Question::Permission {
            tool,
            summary,
            reason,
            preview,
            ..
        } => {
            let title = one_line(&format!("Allow {tool}? ({reason})"));
            lines.push(console.paint(Style::Bold, &title));
            let shown = match preview {
                Some(Preview::Diff { unified }) => unified,
                Some(Preview::Command { command, .. }) => command,
                Some(Preview::Unknown) | None => summary,
            };
            for line in printable(shown).lines() {
                let style = match preview {
                    Some(Preview::Diff { .. }) => diff_style(line),
                    _ => Style::Cyan,
                };
                lines.push(format!("│ {}", console.paint(style, line)));
            }
        }
        Question::Question {
            question, options, ..
        } => {
            lines.push(console.paint(Style::Bold, &one_line(question)));
            for option in options {
                let text = match &option.description {
                    Some(description) => format!("{}: {description}", option.label),
                    None => option.label.clone(),
                };
                lines.push(format!("│ {}. {}", option.id, one_line(&text)));
            }
        }
        Question::Form(form) => return filling.describe(form),
        Question::Unknown => {}
    }
    lines.join("\n") + "\n"
}

fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => Style::Green,
        Some('-') => Style::Red,
        _ => Style::Dim,
    }
}

/// The line editor's prompt, which says what [`parse_answer`] takes.
pub(super) fn prompt(question: &Question, filling: &Filling) -> &'static str {
    match question {
        Question::Permission {
            session_scope: Some(_),
            ..
        } => "[y]es, [a]lways, or [n]o and why: ",
        Question::Permission { .. } => "[y]es, or [n]o and why: ",
        Question::Form(form) => filling.prompt(form),
        Question::Question { multi: true, .. } => "Numbers, or your own answer: ",
        Question::Question { .. } | Question::Unknown => "A number, or your own answer: ",
    }
}

/// What a trimmed line answers. Gives `None` if the person must be asked again.
pub(super) fn parse_answer(
    question: &Question,
    filling: &mut Filling,
    line: &str,
) -> Option<Answer> {
    match question {
        // An arrow key leaves its escape in the line, which then is not what the person meant.
        _ if line.contains('\x1b') => None,
        Question::Form(form) => filling.take(form, line),
        _ if line.is_empty() => None,
        Question::Permission { session_scope, .. } => match line.to_lowercase().as_str() {
            "y" | "yes" => Some(Answer::AllowOnce { input: None }),
            "a" | "always" => session_scope
                .clone()
                .map(|scope| Answer::AllowSession { scope }),
            _ => Some(denial(line)),
        },
        Question::Question { options, multi, .. } => {
            let words = line.split([' ', ',']).filter(|word| !word.is_empty());
            let ids: Vec<String> = words.map(String::from).collect();
            let is_option = |id: &String| options.iter().any(|option| option.id == *id);
            let is_right_count = if *multi {
                !ids.is_empty()
            } else {
                ids.len() == 1
            };
            if is_right_count && ids.iter().all(is_option) {
                Some(Answer::Choice { ids })
            } else {
                Some(Answer::Text { text: line.into() })
            }
        }
        Question::Unknown => Some(Answer::Cancel),
    }
}

/// Anything but a plain yes denies the call, and all but a leading "no" goes to the model.
fn denial(line: &str) -> Answer {
    let (first, rest) = line.split_once([' ', ',', ':']).unwrap_or((line, ""));
    let reason = match first.to_lowercase().as_str() {
        "n" | "no" => rest.trim(),
        _ => line,
    };
    if reason.is_empty() {
        Answer::Deny { feedback: None }
    } else {
        Answer::deny(format!("The user denied this call: {reason}"))
    }
}

/// The answer when the line editor gave no line.
pub(super) fn declined(question: &Question) -> Answer {
    match question {
        Question::Permission { .. } => Answer::Deny { feedback: None },
        Question::Question { .. } | Question::Form(_) | Question::Unknown => Answer::Cancel,
    }
}
