//! Containers. The container is the boundary, so only what crosses it is judged.

use std::borrow::Cow;

use crate::eval::{Call, Damage, Eval, Setting};
use crate::pack::builtin::lists;
use crate::paths::{below, join};
use crate::value::{self, OUTPUT};

#[derive(Default)]
pub(crate) struct Container {
    /// The writable bind mounts: the path inside, and the path on the host.
    mounts: Vec<(String, String)>,
}

struct Mount<'m> {
    source: &'m str,
    target: &'m str,
    writable: bool,
}

impl<'m> Mount<'m> {
    /// Reads `SOURCE:TARGET:ro` and `type=bind,src=…,dst=…,readonly`.
    fn parse(text: &'m str) -> Vec<Self> {
        if !text.contains('=') || text.starts_with('/') {
            let short = |text: &'m str| {
                let mut fields = text.split(':');
                let source = fields.next().unwrap_or_default();
                let target = fields.next().unwrap_or(source);
                Self { source, target, writable: !fields.any(|flags| flags.starts_with("ro")) }
            };
            return text
                .split(',')
                .filter(|text| text.contains(['/', ':', '.']))
                .map(short)
                .collect();
        }
        let field = |keys: &[&str]| {
            text.split(',')
                .filter_map(|field| field.split_once('='))
                .find(|(key, _)| keys.contains(key))
                .map(|(_, v)| v)
        };
        let read_only =
            text.split(',').any(|f| matches!(f, "ro" | "readonly" | "ro=true" | "readonly=true"));
        let paths = field(&["src", "source"]).zip(field(&["dst", "destination", "target"]));
        paths
            .map(|(source, target)| Self { source, target, writable: !read_only })
            .into_iter()
            .collect()
    }
}

impl Eval<'_> {
    pub(super) fn open_container(&mut self, call: &Call<'_>, payload: &[&str]) -> String {
        self.started_container |= matches!(call.args.operands.first(), Some(&("run" | "create")));
        let mut container = Container::default();
        for mount in call.select(|entry| &entry.mounts).into_iter().flat_map(Mount::parse) {
            // Anything else names a volume.
            if !mount.source.starts_with(['/', '.']) && !mount.source.starts_with(value::is_hole) {
                continue;
            }
            let Some(source) = self.on_host(mount.source) else { continue };
            let source = self.resolve(&source, true);
            if source == "/"
                || lists::ENGINE_SOCKETS.iter().any(|socket| crate::glob::matches(socket, &source))
            {
                self.report("container.host-mount", Damage::named([source.as_str()]));
            }
            if mount.writable {
                container.mounts.push((self.absolute(mount.target), source));
            }
        }
        container.mounts.sort_by_key(|(inside, _)| std::cmp::Reverse(inside.len()));
        let names = call.args.operands.iter().take(call.args.operands.len() - payload.len());
        let names: Vec<String> = names.map(ToString::to_string).collect();
        let mut payload = payload.to_vec();

        if let Some(entrypoint) = call.args.value("--entrypoint") {
            // All that follows the image is its arguments, options too.
            let image = call.args.operands.iter().rev().nth(payload.len());
            let after = call
                .words
                .iter()
                .map(String::as_str)
                .skip_while(|&word| image.is_none_or(|&image| !std::ptr::eq(word, image)));
            payload = [entrypoint].into_iter().chain(after.skip(1)).collect();
        }
        let folder =
            ["--workdir", "--pwd", "--cwd"].iter().find_map(|option| call.args.value(option));
        let enter = |setting: &mut Setting| {
            setting.container = Some(container.into());
            setting.guarded = false;
            setting.database = false;
            setting.place.extend(names);
        };
        self.within(enter, |eval| {
            eval.isolated(|eval| {
                eval.set_cwd(folder.unwrap_or("/").to_owned());
                eval.run_child(&payload, call.stdin)
            })
        });
        OUTPUT.into()
    }

    /// A container on another machine. Its mounts are not known, so all of its files count.
    pub(super) fn open_pod(&mut self, payload: &[&str], stdin: &str) -> String {
        let container = Container { mounts: vec![("/".to_owned(), "/".to_owned())] };
        self.set_cwd(format!("/{}/{}", value::UNKNOWN, value::UNKNOWN));
        self.within(
            |setting| (setting.container, setting.database) = (Some(container.into()), false),
            |eval| eval.run_child(payload, stdin),
        )
    }

    /// Where a path of the command in hand lies on this machine, unless a container keeps it in.
    pub fn on_host<'p>(&self, path: &'p str) -> Option<Cow<'p, str>> {
        let Some(container) = &self.setting.container else { return Some(path.into()) };
        let path = self.absolute(path);
        let mut mounts = container.mounts.iter();
        let inside =
            mounts.clone().find_map(|(inside, host)| Some(join(host, below(&path, inside)?)));
        // `rm -rf /` in the container reaches its mounts too.
        let folder = path.trim_end_matches(value::STAR);
        let holding = || {
            mounts.find(|(inside, _)| below(inside, folder).is_some()).map(|(_, host)| host.clone())
        };
        inside.or_else(holding).map(Cow::Owned)
    }
}
