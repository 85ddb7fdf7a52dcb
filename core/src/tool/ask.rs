//! `AskUserQuestion`: puts questions to whoever is there, one at a time.

use super::{Cx, Job, Plan, Step, Tool, USUAL, input, object};
use crate::frame::{Answer, Choice, Question};
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::Wake;

/// Not an error: a run that nobody attends should go on.
const UNANSWERED: &str = "No answer came. Decide for yourself, and say what you assumed.";

pub(crate) static ASK: Tool = Tool {
    name: "AskUserQuestion",
    description: "Asks the user up to four multiple-choice questions. Use it only for a decision \
        that you cannot make from the task or the code. Often nobody is there to answer.",
    schema: || {
        let option = object(
            &["label"],
            json!({"label": {"type": "string"}, "description": {"type": "string"}}),
        );
        let question = object(
            &["question", "options"],
            json!({
                "question": {"type": "string"},
                "header": {"type": "string", "description": "A word or two"},
                "options": {"type": "array", "items": option},
                "multiSelect": {"type": "boolean"},
            }),
        );
        object(
            &["questions"],
            json!({"questions": {"type": "array", "items": question}}),
        )
    },
    plan,
    ..USUAL
};

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let Input { questions } = input(value)?;
    if !(1..=4).contains(&questions.len()) {
        return Err("Ask one to four questions.".into());
    }
    let job = Ask {
        questions,
        replies: Vec::new(),
    };
    Plan::new(Access::Free(None), job)
}

#[derive(Deserialize)]
struct Input {
    questions: Vec<Asked>,
}

/// A question as the model writes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    question: String,
    header: Option<String>,
    #[serde(default)]
    options: Vec<Offered>,
    multi_select: Option<bool>,
}

/// One of its options.
#[derive(Deserialize)]
struct Offered {
    label: String,
    description: Option<String>,
}

struct Ask {
    questions: Vec<Asked>,
    /// What the model is told of each question that has been put so far.
    replies: Vec<String>,
}

impl Asked {
    /// The question as a surface gets it. Its options are numbered from 1, and those are their ids.
    fn to_question(&self) -> Question {
        let choice = |(index, option): (usize, &Offered)| Choice {
            id: (index + 1).to_string(),
            label: option.label.clone(),
            description: option.description.clone(),
        };
        Question::Question {
            question: self.question.clone(),
            header: self.header.clone(),
            options: self.options.iter().enumerate().map(choice).collect(),
            free_text: true,
            multi: self.multi_select == Some(true),
        }
    }

    /// The model never saw the ids, so it is told an option's label.
    fn label(&self, id: &str) -> Option<&str> {
        let index = id.parse::<usize>().ok()?.checked_sub(1)?;
        Some(&self.options.get(index)?.label)
    }
}

impl Ask {
    /// The first question that has not been answered.
    fn current(&self) -> Option<&Asked> {
        self.questions.get(self.replies.len())
    }

    fn next(&self) -> Step {
        match self.current() {
            Some(asked) => Step::Ask(asked.to_question()),
            None => Step::ok(self.report()),
        }
    }

    /// Each question that was put, with what came of it.
    fn report(&self) -> String {
        let mut paragraphs = Vec::new();
        for (asked, reply) in self.questions.iter().zip(&self.replies) {
            paragraphs.push(format!("{}\n{reply}", asked.question));
        }
        paragraphs.join("\n\n")
    }
}

impl Job for Ask {
    fn start(&mut self, _cx: &mut Cx) -> Step {
        self.next()
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        Step::failed("ask", wake)
    }

    fn answer(&mut self, answer: Answer) -> Step {
        let reply = match answer {
            Answer::Choice { ids } => {
                let labels: Vec<&str> = ids
                    .iter()
                    .filter_map(|id| self.current()?.label(id))
                    .collect();
                format!("Answer: {}", labels.join(", "))
            }
            Answer::Text { text } => format!("Answer: {text}"),
            // A refusal is of the whole call, so the later questions are not put.
            Answer::Deny { feedback } => {
                self.replies.push(match feedback {
                    Some(reason) if !reason.trim().is_empty() => format!("Refused: {reason}"),
                    _ => UNANSWERED.into(),
                });
                return Step::ok(self.report());
            }
            _ => UNANSWERED.into(),
        };
        self.replies.push(reply);
        self.next()
    }
}
