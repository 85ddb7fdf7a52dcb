//! `session/list`: the stored sessions, newest first, a page at a time.

use super::{absolute, content};
use crate::frame::Error;
use crate::kernel::overview::prompt_line;
use crate::kernel::{Filter, Listed, Request};
use crate::prelude::*;
use crate::surface::Cx;

const PAGE_SESSIONS: usize = 100;

#[derive(Deserialize)]
pub(super) struct Params {
    cwd: Option<String>,
    cursor: Option<String>,
}

/// Where a page starts. Sessions come and go between pages, so it names one as well as its place.
#[derive(Default)]
pub(super) struct Cursor {
    place: usize,
    session: String,
}

impl Cursor {
    fn parse(text: &str) -> Option<Cursor> {
        let (place, session) = text.split_once(' ')?;
        Some(Cursor {
            place: place.parse().ok()?,
            session: session.into(),
        })
    }
}

pub(super) fn request(Params { cwd, cursor }: Params) -> Result<(Request, Cursor), Error> {
    let from = cursor.map_or(Some(Cursor::default()), |it| Cursor::parse(&it));
    let from = from.ok_or_else(|| Error::invalid("that cursor is not one of bingo's"))?;
    let filter = Filter {
        cwd: cwd.as_deref().map(absolute).transpose()?,
        parent: None,
        // A later page may have moved back by up to a page.
        limit: Some(
            from.place
                .saturating_add(from.place.min(PAGE_SESSIONS) + PAGE_SESSIONS + 1),
        ),
    };
    Ok((Request::List(filter), from))
}

pub(super) fn page(cx: &Cx, listed: Vec<Listed>, from: &Cursor) -> Value {
    let mut near = listed
        .iter()
        .take(from.place.saturating_add(PAGE_SESSIONS + 1));
    let start = near
        .position(|it| it.summary.id == from.session)
        .unwrap_or(from.place);
    let mut rest = listed.into_iter().skip(start);
    let sessions = rest.by_ref().take(PAGE_SESSIONS).map(|it| entry(cx, it));
    let mut page = json!({"sessions": Value::from_iter(sessions)});
    if let Some(next) = rest.next() {
        page["nextCursor"] = format!("{} {}", start + PAGE_SESSIONS, next.summary.id).into();
    }
    page
}

fn entry(cx: &Cx, listed: Listed) -> Value {
    let summary = listed.summary;
    let of_open_session = || {
        cx.kernel
            .state(&summary.id)
            .ok()?
            .items
            .iter()
            .find_map(prompt_line)
    };
    let prompt = listed.first_prompt.or_else(of_open_session);
    let title = summary
        .title
        .as_deref()
        .or(prompt.as_deref().map(content::title));
    json!({
        "sessionId": summary.id,
        "cwd": summary.cwd,
        "title": title,
        "updatedAt": summary.updated_at,
    })
}
