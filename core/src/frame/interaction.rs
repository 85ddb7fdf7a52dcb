//! Questions that a session asks, and their answers.

use crate::io::Time;
use crate::prelude::*;

wire! {
    pub struct Interaction {
        pub id: String,
        pub session: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub turn: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub item: Option<String>,
        pub opened_at: Time,
        pub kind: Question,
        /// The kinds of answer that it takes.
        pub answers: Vec<String>,
    }

    #[serde(tag = "kind", rename_all_fields = "camelCase")]
    pub enum Question {
        #[non_exhaustive]
        Permission {
            tool: String,
            summary: String,
            /// Why the rules and the mode did not decide.
            #[serde(default)]
            reason: String,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            preview: Option<Preview>,
            /// The rule that `allowSession` adds.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            session_scope: Option<String>,
        },
        #[non_exhaustive]
        Question {
            question: String,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            header: Option<String>,
            options: Vec<Choice>,
            free_text: bool,
            multi: bool,
        },
    }

    #[serde(tag = "kind")]
    pub enum Preview {
        Diff { unified: String },
        Command { command: String, cwd: String },
    }

    pub struct Choice {
        pub id: String,
        pub label: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub description: Option<String>,
    }

    #[serde(tag = "kind")]
    pub enum Answer {
        AllowOnce {
            /// Runs this input in place of the model's, once it has passed the deny rules.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            input: Option<Value>,
        },
        AllowSession { scope: String },
        Deny {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            feedback: Option<String>,
        },
        Choice { ids: Vec<String> },
        Text { text: String },
        Cancel,
    }

    #[serde(tag = "kind")]
    pub enum Answerer {
        Client { name: String, surface: String },
        Kernel,
        Policy,
    }

    #[derive(Copy)]
    pub enum Withdrawal {
        TurnEnded,
        Interrupted,
        SessionClosed,
    }
}

impl Question {
    pub(crate) fn answer_kinds(&self) -> &'static [&'static str] {
        match self {
            Question::Permission {
                session_scope: Some(_),
                ..
            } => &["allowOnce", "allowSession", "deny"],
            Question::Permission { .. } => &["allowOnce", "deny"],
            Question::Question { .. } => &["choice", "text", "cancel"],
        }
    }
}

impl Answer {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Answer::AllowOnce { .. } => "allowOnce",
            Answer::AllowSession { .. } => "allowSession",
            Answer::Deny { .. } => "deny",
            Answer::Choice { .. } => "choice",
            Answer::Text { .. } => "text",
            Answer::Cancel => "cancel",
        }
    }

    pub(crate) fn deny(feedback: impl Into<String>) -> Answer {
        Answer::Deny {
            feedback: Some(feedback.into()),
        }
    }
}
