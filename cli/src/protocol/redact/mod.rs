//! Hiding secrets in the audit log and in all that leaves the machine.
//!
//! A person or a model approves what they see, so redaction must never hide a part of a command
//! that runs. A hidden value therefore ends at the first byte that means something to a shell, and
//! a quoted value is hidden whole only where nothing can run it. When the two aims conflict, the
//! command stays visible and a part of the secret with it. Only a value that the session knows to be
//! secret is always hidden whole, under its name.
//!
//! [`secret`] says where a secret starts, [`extent`] where it ends, and [`context`] what the text
//! around it allows. [`Stream`] applies the same to input of any length.

mod context;
mod extent;
mod secret;
mod stream;

use hermes_shim_rules::Finding;

use crate::protocol::approval::{Event, Request, Run};
use crate::protocol::mask;
use context::Context;
use extent::Extent;
pub use stream::Stream;

pub const MARK: &str = "[REDACTED]";

/// Redacts shell text.
pub fn command(text: &str) -> String {
    let text = mask::current().mask_str(text);
    redact(&text, &Context::whole(&text))
}

/// Redacts prose, a path or a program's output.
pub fn text(text: &str) -> String {
    redact(&mask::current().mask_str(text), &Context::Nearby)
}

pub fn finding(finding: &Finding) -> Finding {
    Finding {
        description: text(&finding.description),
        alternative: text(&finding.alternative),
        targets: finding.targets.iter().map(|target| command(target)).collect(),
        place: finding.place.as_deref().map(command),
        command: command(&finding.command),
        // It counts bytes of the text as it was.
        span: None,
        ..finding.clone()
    }
}

pub fn request(request: &Request) -> Request {
    let mut redacted = Request {
        command: command(&request.command),
        script: request.script.as_deref().map(command),
        description: text(&request.description),
        findings: request.findings.iter().map(finding).collect(),
        cwd: text(&request.cwd),
        ..request.clone()
    };
    let names = redacted.chain.iter_mut().map(|link| &mut link.name);
    let covers = redacted.covers.session.iter_mut().chain(&mut redacted.covers.always);
    for line in names.chain(&mut redacted.damage.summary).chain(&mut redacted.always).chain(covers)
    {
        *line = text(line);
    }
    redacted
}

pub fn event(event: &Event) -> Event {
    match event {
        Event::Required(waiting) => Event::Required(Box::new(request(waiting))),
        Event::Resolved(resolution) => {
            let mut resolution = resolution.clone();
            resolution.reason = resolution.reason.as_deref().map(text);
            Event::Resolved(resolution)
        }
        Event::Shared { .. } => event.clone(),
    }
}

pub fn run(run: &Run) -> Run {
    Run { command: command(&run.command), ..run.clone() }
}

fn redact(text: &str, context: &Context<'_>) -> String {
    let mut out = Vec::with_capacity(text.len());
    copy(text.as_bytes(), 0..text.len(), context, &mut None, &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// Copies `range` of `bytes` to `out` without its secrets. `hiding` is the secret that is under
/// way at the start of the range, and afterwards the one under way at its end.
fn copy(
    bytes: &[u8],
    range: std::ops::Range<usize>,
    context: &Context<'_>,
    hiding: &mut Option<Extent>,
    out: &mut Vec<u8>,
) {
    for at in range {
        let (before, rest) = bytes.split_at(at);
        if hiding.as_mut().is_some_and(|extent| extent.takes(before, rest)) {
            continue;
        }
        *hiding = secret::starting(before, rest, context)
            .and_then(|mut extent| extent.takes(before, rest).then_some(extent));
        match hiding {
            Some(_) => out.extend_from_slice(MARK.as_bytes()),
            None => out.push(rest[0]),
        }
    }
}

#[cfg(test)]
mod tests;
