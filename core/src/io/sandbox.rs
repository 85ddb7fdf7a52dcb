//! What a confined child may do. The core lists paths, and the runtime has the OS enforce them.

use crate::prelude::*;

/// What a confined child may do, besides reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sandbox {
    /// The only paths at or under which it may write. One that is missing is passed over.
    pub writable: Vec<String>,
    /// Whether it may use TCP.
    pub network: bool,
    /// Set only for a runtime that has accepted [`Op::Isolate`](super::Op::Isolate). The two fields
    /// above are safe without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Box<Isolation>>,
}

/// A view of the files, and a network, that the children of one session share.
///
/// Every file is read-only but for the mounts, which a child may write to as their kinds say.
/// Unless [`Sandbox::network`] is set, the network is a loopback interface and no more, and TCP is
/// open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Isolation {
    /// The scratch directory that it belongs to. It lasts as long as that does.
    pub scratch: String,
    /// Each comes after those that it lies in. They hold for every child, as the files then are,
    /// and one whose path is missing is passed over.
    pub mounts: Vec<Mount>,
}

/// How a path, and all below it, looks from inside an [`Isolation`]. It cannot be renamed or
/// removed there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mount {
    /// Absolute. Only for [`MountKind::Writable`] is a symlink at its end followed.
    pub path: String,
    /// A runtime must refuse one that it does not know.
    pub kind: MountKind,
}

/// What becomes of writes below a [`Mount`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MountKind {
    /// They reach the real files.
    Writable,
    /// They fail.
    ReadOnly,
    /// They are seen only inside. What was there can be read, if the OS can arrange that.
    Private,
    /// They are seen only inside, and it starts empty.
    Empty,
    /// As around it. This is for a directory above another mount, which would take that mount along
    /// if it were renamed. Anything but a directory is read-only.
    Pinned,
}

/// Paths to rename, so that whatever would obey them no longer finds them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetAside {
    /// Absolute. A symlink is renamed itself.
    pub paths: Vec<String>,
    /// What is appended to each.
    pub suffix: String,
}
