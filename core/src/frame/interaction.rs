//! Questions that a session asks, and their answers. A tool call waits while its question is open.

use crate::io::Time;
use crate::prelude::*;
use crate::util::json::is_storable;

wire! {
    /// A question that waits for an answer. It ends with `interactionResolved` or
    /// `interactionCancelled`.
    pub struct Interaction {
        /// What an answer names it by.
        pub id: String,
        /// The id of the session to answer in, which may be a subagent's.
        pub session: String,
        /// The id of the turn that waits.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub turn: Option<String>,
        /// The id of the tool call's item.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub item: Option<String>,
        /// When it was asked.
        pub opened_at: Time,
        /// What is asked.
        pub kind: Question,
        /// The kinds of answer that it takes, such as `allowOnce`. Any other is rejected.
        pub answers: Vec<String>,
    }

    /// What an interaction asks.
    #[serde(tag = "kind", rename_all_fields = "camelCase")]
    pub enum Question {
        /// Whether a tool call may run.
        #[non_exhaustive]
        Permission {
            /// The name of the tool. The call's input is in the interaction's item.
            tool: String,
            /// The call as text for a person. With no preview, it is all that they see of what they
            /// approve.
            summary: String,
            /// Why the rules and the mode did not decide.
            #[serde(default)]
            reason: String,
            /// What the call would do, if the tool can show that.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            preview: Option<Preview>,
            /// The rule to give as the `scope` of `allowSession`. Without one, that answer is not
            /// offered.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            session_scope: Option<String>,
            /// What the model could do without a question. A client that denies the call because
            /// nobody is there should add this to its feedback.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            advice: Option<String>,
        },
        /// Something that the model wants to know from the user.
        #[non_exhaustive]
        Question {
            /// The text to show.
            question: String,
            /// A short label for it, such as a tab's title.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            header: Option<String>,
            /// The answers that the model suggests.
            options: Vec<Choice>,
            /// Whether the user may type an answer of their own.
            free_text: bool,
            /// Whether several options may be chosen.
            multi: bool,
        },
        /// Something that an MCP server wants to know from the user.
        Form(Form),
        /// A question that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// A server's form. `form` accepts it, `deny` declines it, and `cancel` dismisses it.
    pub struct Form {
        /// The server's name in the settings.
        pub server: String,
        /// Why it asks.
        pub message: String,
        /// The JSON Schema of a flat object, as the server sent it.
        pub schema: Value,
    }

    /// What the user has put into a form.
    pub struct FilledForm {
        /// A field that is left out gets its schema's `default`.
        pub content: serde_json::Map<String, Value>,
    }

    /// What a call would do, for the person who is asked to allow it.
    #[serde(tag = "kind")]
    pub enum Preview {
        /// A change to a file.
        Diff {
            /// The change as a unified diff.
            unified: String,
        },
        /// A shell command.
        Command {
            /// Its whole text.
            command: String,
            /// The directory that it would run in.
            cwd: String,
        },
        /// A preview that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// One option of a question.
    pub struct Choice {
        /// What a `choice` answer names it by.
        pub id: String,
        /// What the user sees, and what the model is told if it is chosen.
        pub label: String,
        /// More about what choosing it means.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub description: Option<String>,
    }

    /// A reply to an interaction, whose `answers` lists the kinds that fit.
    #[serde(tag = "kind")]
    pub enum Answer {
        /// Runs this call, and allows nothing more.
        AllowOnce {
            /// Runs this input in place of the model's, once it has passed the deny rules.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            input: Option<Value>,
        },
        /// Runs this call, and allows others like it for the rest of the session.
        AllowSession {
            /// The allow rule to add, which is usually the question's `sessionScope`.
            scope: String,
        },
        /// Refuses the call. The model is told so.
        Deny {
            /// A reason, or what to do instead, for the model.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            feedback: Option<String>,
        },
        /// Picks from a question's options.
        Choice {
            /// The id of one option, or of one or more if the question is `multi`.
            ids: Vec<String>,
        },
        /// Answers a question in the user's own words.
        Text {
            /// What the model is told.
            text: String,
        },
        /// Declines to answer a question.
        Cancel,
        /// Accepts a form.
        Form(FilledForm),
        /// An answer that this version does not know. No client may give it.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// Who answered an interaction.
    #[serde(tag = "kind")]
    pub enum Answerer {
        /// A program or a person outside the kernel. Every answer that bingo records is from one.
        Client {
            /// What a JSON-RPC client called itself in `initialize`, or else `bingo`.
            name: String,
            /// The interface that the answer came through.
            surface: String,
        },
        /// The session itself. The protocol allows for this, and bingo never sends it.
        Kernel,
        /// A permission rule. The protocol allows for this, and bingo never sends it.
        Policy,
        /// Someone that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// Why a question was cancelled.
    #[derive(Copy)]
    pub enum Withdrawal {
        /// Its turn ended for a reason other than an interrupt, such as a failure.
        TurnEnded,
        /// Its turn was interrupted.
        Interrupted,
        /// The process died while it was open, and the session has been opened again.
        SessionClosed,
        /// The server that asked no longer waits for the answer.
        Expired,
        /// A reason that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }
}

impl Question {
    /// The wire names of the answers that fit, for [`Interaction::answers`].
    pub(crate) fn answer_kinds(&self) -> &'static [&'static str] {
        match self {
            Question::Permission {
                session_scope: Some(_),
                ..
            } => &["allowOnce", "allowSession", "deny"],
            Question::Permission { .. } => &["allowOnce", "deny"],
            Question::Question { .. } => &["choice", "text", "cancel", "deny"],
            Question::Form(_) => &["form", "deny", "cancel"],
            Question::Unknown => &[],
        }
    }
}

impl Interaction {
    /// One that no call waits for.
    pub(crate) fn new(id: String, session: &str, opened_at: Time, kind: Question) -> Interaction {
        let answers = kind.answer_kinds().iter().map(|&it| it.into()).collect();
        Interaction {
            id,
            session: session.into(),
            turn: None,
            item: None,
            opened_at,
            kind,
            answers,
        }
    }
}

impl Answer {
    /// The answer's tag on the wire, to look for in [`Interaction::answers`].
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Answer::AllowOnce { .. } => "allowOnce",
            Answer::AllowSession { .. } => "allowSession",
            Answer::Deny { .. } => "deny",
            Answer::Choice { .. } => "choice",
            Answer::Text { .. } => "text",
            Answer::Cancel => "cancel",
            Answer::Form(_) => "form",
            Answer::Unknown => "unknown",
        }
    }

    /// From the result of MCP's `elicitation/create`, which hosts and editors answer with too.
    pub(crate) fn of_elicitation(result: &Value) -> Answer {
        match (result["action"].as_str(), &result["content"]) {
            (Some("accept"), content @ (Value::Object(_) | Value::Null))
                if is_storable(content) =>
            {
                let content = content.as_object().cloned().unwrap_or_default();
                Answer::Form(FilledForm { content })
            }
            (Some("decline"), _) => Answer::Deny { feedback: None },
            _ => Answer::Cancel,
        }
    }

    pub(crate) fn deny(feedback: impl Into<String>) -> Answer {
        Answer::Deny {
            feedback: Some(feedback.into()),
        }
    }
}
