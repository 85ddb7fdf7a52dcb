//! The web sites of a simulated run. Every host serves the same pages.

use bingo_core::io::{Http, Report};

use crate::model::{Ending, Response};
use crate::world::remote;

/// Whether a request is `WebFetch`'s. No other is a GET, but an MCP server's.
pub(crate) fn is_addressed_by(http: &Http) -> bool {
    http.method == "GET" && !remote::is_addressed_by(http)
}

/// The first part of the path chooses the page.
pub(crate) fn serve(http: &Http) -> (Report, Response) {
    let (status, header, ending) = match http.url.as_str().split('/').nth(3) {
        Some("page") => (200, ("content-type", "text/html"), Ending::Whole),
        Some("text") => (200, ("content-type", "text/plain"), Ending::Whole),
        Some("stall") => (200, ("content-type", "text/plain"), Ending::Stall),
        Some("cut") => (200, ("content-type", "text/plain"), Ending::Cut),
        Some("archive") => (200, ("content-type", "application/zip"), Ending::Whole),
        Some("moved") => (301, ("location", "/text"), Ending::Whole),
        Some("round") => (302, ("location", "/round"), Ending::Whole),
        Some("away") => (
            302,
            ("location", "//site.test@other.test/text"),
            Ending::Whole,
        ),
        _ => (404, ("content-type", "text/plain"), Ending::Whole),
    };
    let headers = vec![(header.0.into(), header.1.into())];
    (
        Report::Head { status, headers },
        Response::new(status, "on the web", ending),
    )
}
