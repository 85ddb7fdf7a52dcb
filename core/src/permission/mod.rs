//! The permission gate, which stands between a tool call that the model asks for and its running.
//!
//! The model is not trusted: whatever it has read, in a file or a tool's output, can steer it. So
//! the gate judges what a call would touch, and never what the model says of it. It does no
//! I/O, and every verdict but [`Verdict::Allow`] carries its reason.
//!
//! # How a call is judged
//!
//! 1. The tool turns the model's input into an [`Access`]: a path, a shell line, or a name.
//! 2. [`Gate::decide`] gives a [`Verdict`]: deny, ask or allow. It may lack [`Facts`], such as
//!    where a path leads. Then the kernel has the runtime find them out, and the gate decides
//!    again.
//! 3. Putting the question to someone, or refusing where nobody can answer, is the kernel's job.
//!
//! # What holds throughout
//!
//! - **Deny, then ask, then allow.** A rule that *restricts*, which is a deny or an ask rule, beats
//!   every allow rule and every [`Mode`].
//! - **Restrictions are read widely, and allowances narrowly.** A denied `rm` is found in
//!   `sudo /bin/rm`; an allowed `ls` does not cover `./ls`. Misreading a rule then costs a
//!   question or a refusal, and does not run what the user forbade.
//! - **What cannot be checked is asked.** That goes for a path that was not resolved, and for shell
//!   syntax that the splitter does not follow, unless the line is allowed as a whole.
//! - **A path is judged by where it leads**, so a symlink is no way out of a directory.
//!
//! Rules are not a sandbox. They judge a line's words, and an allowed `make` can do anything that
//! the user can. [`Policy::sandbox`] is what has the OS confine a command.
//!
//! # Where things are
//!
//! | module | job |
//! |---|---|
//! | [`rule`] | the syntax of rules, and what each matches |
//! | [`policy`], [`session`] | the mode and the rules; how a running session changes them |
//! | [`verdict`], [`gate`] | what the gate is asked and what it answers; the decision |
//! | [`facts`] | what the gate knows of the file system, and what it wants to know |
//! | [`protected`] | the files that `acceptEdits` does not cover |
//! | [`shell`] | splits a line of bash into simple commands, and expands their words |
//! | [`program`] | what an allowance must know of programs: the table of what each does with files |
//! | [`reachable`] | what a restriction must know of programs: which run other programs |
//! | [`mod@line`] | the decision on a shell line, from the three above |

mod facts;
mod gate;
mod line;
mod policy;
mod program;
mod protected;
mod reachable;
pub(crate) mod rule;
mod session;
mod shell;
#[cfg(test)]
mod tests;
mod verdict;

pub(crate) use facts::{Facts, Probe, Query};
pub(crate) use gate::Gate;
pub(crate) use line::{PROBE_VARIABLES, ShellLine};
pub(crate) use policy::{Mode, Policy};
pub(crate) use protected::start_up_files;
pub(crate) use session::{PermissionUpdate, Permissions};
pub(crate) use verdict::{Access, PATCH_TOOL, Use, Verdict, denial};
