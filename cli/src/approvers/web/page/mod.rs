//! The web page's files. They hold no data, so they need no key; the page asks for it.

macro_rules! files {
    ($($name:literal),+ $(,)?) => { [$(($name, include_str!($name))),+] };
}

const FILES: &[(&str, &str)] = &files![
    "index.html",
    "icon.svg",
    "base.css",
    "approvals.css",
    "review.css",
    "allowlist.js",
    "api.js",
    "cards.js",
    "decision.js",
    "diff.js",
    "dom.js",
    "files.js",
    "history.js",
    "key.js",
    "leftovers.js",
    "main.js",
    "news.js",
    "pager.js",
    "place.js",
    "request.js",
    "review.js",
    "rows.js",
    "sessions.js",
    "tally.js",
    "text.js",
    "timeline.js",
    "undo.js",
    "versions.js",
    "views.js",
    "words.js",
];

/// The content type and the content of the file at `path`.
pub fn asset(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((content_type, content))
}
