//! `AskUserQuestion`: puts questions to whoever is there, one at a time.

use super::{Cx, Job, Plan, Step, Tool, input, object};
use crate::frame::{Answer, Choice, Question};
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::Wake;

const UNANSWERED: &str = "No answer came. Decide for yourself, and say what you assumed.";

pub(crate) static ASK: Tool = Tool {
    name: "AskUserQuestion",
    description: "Asks the user up to four multiple-choice questions. Use it only for a decision that you cannot \
        make from the task or the code. Often nobody is there to answer.",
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
    parallel: false,
    plan: |value, _| {
        let Input { questions } = input(value)?;
        if !(1..=4).contains(&questions.len()) {
            return Err("Ask one to four questions.".into());
        }
        Plan::new(
            Access::Free(None),
            Ask {
                questions,
                answers: Vec::new(),
            },
        )
    },
};

#[derive(Deserialize)]
struct Input {
    questions: Vec<Asked>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    question: String,
    header: Option<String>,
    #[serde(default)]
    options: Vec<Offered>,
    multi_select: Option<bool>,
}

#[derive(Deserialize)]
struct Offered {
    label: String,
    description: Option<String>,
}

struct Ask {
    questions: Vec<Asked>,
    answers: Vec<Option<String>>,
}

impl Ask {
    fn next(&self) -> Step {
        let Some(asked) = self.questions.get(self.answers.len()) else {
            let lines = self.questions.iter().zip(&self.answers);
            let lines = lines.map(|(asked, answer)| {
                format!(
                    "{}\n{}",
                    asked.question,
                    answer
                        .as_ref()
                        .map_or(UNANSWERED.into(), |it| format!("Answer: {it}"))
                )
            });
            return Step::ok(lines.collect::<Vec<_>>().join("\n\n"));
        };
        let options = (1..).zip(&asked.options);
        let options = options.map(|(n, option): (u32, _)| Choice {
            id: n.to_string(),
            label: option.label.clone(),
            description: option.description.clone(),
        });
        Step::Ask(Question::Question {
            question: asked.question.clone(),
            header: asked.header.clone(),
            options: options.collect(),
            free_text: true,
            multi: asked.multi_select == Some(true),
        })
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
        let options = self
            .questions
            .get(self.answers.len())
            .map_or(&[][..], |asked| &asked.options);
        let label = |id: &String| {
            Some(
                options
                    .get(id.parse::<usize>().ok()?.checked_sub(1)?)?
                    .label
                    .as_str(),
            )
        };
        self.answers.push(match answer {
            Answer::Choice { ids } => {
                Some(ids.iter().filter_map(label).collect::<Vec<_>>().join(", "))
            }
            Answer::Text { text } => Some(text),
            _ => None,
        });
        self.next()
    }
}
