//! The web page's files. They hold no data, so they need no key; the page asks for it.

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The content type and the content of the file at `path`.
pub fn asset(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match path {
        "/" => ("text/html; charset=utf-8", include_str!("index.html")),
        "/style.css" => ("text/css; charset=utf-8", include_str!("style.css")),
        "/icon.svg" => ("image/svg+xml", include_str!("icon.svg")),
        "/main.js" => (SCRIPT, include_str!("main.js")),
        "/api.js" => (SCRIPT, include_str!("api.js")),
        "/cards.js" => (SCRIPT, include_str!("cards.js")),
        "/decisions.js" => (SCRIPT, include_str!("decisions.js")),
        "/dom.js" => (SCRIPT, include_str!("dom.js")),
        _ => return None,
    })
}
