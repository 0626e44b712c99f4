//! Questions and rulings as the bytes that [`wire`] describes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hermes_shim_preload::wire::{self, Header, Kind, flag, reply};

use super::{Endpoint, Program, Question, Ruling, Subject};
use crate::base::procfs::split_entry;

pub(super) fn invalid(why: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

impl Question {
    pub(super) fn encode(&self, extra_flags: u8) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        // No shell can run a NUL, and bash drops it from what it reads.
        let mut push =
            |bytes: &[u8]| body.extend(bytes.iter().filter(|&&byte| byte != 0).chain(b"\0"));
        let when = |set: bool, flag: u8| if set { flag } else { 0 };
        let mut flags =
            extra_flags | when(self.strict, flag::STRICT) | when(self.can_wait, flag::WAIT);
        push(self.cwd.as_os_str().as_bytes());
        let (kind, numbers) = match &self.subject {
            Subject::Exec(program) => {
                flags |= when(program.spawns, flag::SPAWN) | when(program.is_agent, flag::AGENT);
                push(program.path.as_os_str().as_bytes());
                push(program.real_path.as_os_str().as_bytes());
                for word in &program.argv {
                    push(word);
                }
                (Kind::Exec, [program.argv.len() as i32, 0, 0])
            }
            &Subject::Signal { target, id, number } => (Kind::Signal, [target, id, number]),
            Subject::Write(path) => {
                push(path.as_os_str().as_bytes());
                (Kind::Write, [0; 3])
            }
            Subject::Install { path, writes } => {
                push(path.as_os_str().as_bytes());
                (Kind::Install, [(*writes).into(), 0, 0])
            }
            Subject::File { .. } | Subject::MassDelete { .. } | Subject::UnsavedDelete { .. } => {
                return Err(invalid("a change of files is sent as a report"));
            }
            Subject::Connect(_) => return Err(invalid("only the library asks of a connection")),
            Subject::Text { text, options } => {
                push(text);
                push(&serde_json::to_vec(options)?);
                (Kind::Text, [0; 3])
            }
        };
        for (name, value) in &self.env {
            push(&[name.as_bytes(), b"=", value.as_bytes()].concat());
        }
        if body.len() > wire::MAX_BODY {
            return Err(invalid("the command is longer than 8 MB"));
        }
        let header = Header { kind, flags, numbers, body_len: body.len() as u32 };
        Ok([header.encode().as_slice(), &body].concat())
    }

    pub fn decode(header: &Header, body: &[u8]) -> io::Result<Self> {
        let mut fields = body.strip_suffix(b"\0").unwrap_or(body).split(|&byte| byte == 0);
        let mut next = || fields.next().ok_or_else(|| invalid("a field is missing"));
        let cwd = PathBuf::from(OsStr::from_bytes(next()?));
        let from_cwd = |path: &[u8]| cwd.join(OsStr::from_bytes(path));
        let [first, id, number] = header.numbers;
        let subject = match header.kind {
            Kind::Exec | Kind::Masking => Subject::Exec(Program {
                path: from_cwd(next()?),
                real_path: from_cwd(next()?),
                argv: (0..first).map(|_| next().map(<[u8]>::to_vec)).collect::<Result<_, _>>()?,
                spawns: header.has(flag::SPAWN),
                is_agent: header.has(flag::AGENT),
            }),
            Kind::Signal => Subject::Signal { target: first, id, number },
            Kind::File => return Err(invalid("it is not a question")),
            Kind::Write => Subject::Write(from_cwd(next()?)),
            Kind::Install => Subject::Install { path: from_cwd(next()?), writes: first != 0 },
            Kind::Connect => Subject::Connect(
                Endpoint::decode(next()?, &cwd).ok_or_else(|| invalid("it has no address"))?,
            ),
            Kind::Text => {
                Subject::Text { text: next()?.to_vec(), options: serde_json::from_slice(next()?)? }
            }
        };
        let strict = header.has(flag::STRICT);
        let can_wait = header.has(flag::WAIT);
        Ok(Self { cwd, env: fields.filter_map(split_entry).collect(), subject, strict, can_wait })
    }
}

impl Ruling {
    pub fn encode(&self) -> Vec<u8> {
        let (verdict, message) = match self {
            Self::Allow { notice } => (reply::ALLOW, notice.clone()),
            Self::AllowWithout(names) => (reply::ALLOW_WITHOUT, names.join("\0") + "\0"),
            Self::Hold => (reply::HOLD, String::new()),
            Self::Refuse(message) => (reply::REFUSE, message.clone()),
        };
        [&[verdict], message.as_bytes()].concat()
    }

    pub(super) fn decode(verdict: u8, message: &[u8]) -> io::Result<Self> {
        let message = String::from_utf8_lossy(message).into_owned();
        match verdict {
            reply::ALLOW | reply::NOTICE => Ok(Self::Allow { notice: message }),
            reply::ALLOW_WITHOUT => {
                Ok(Self::AllowWithout(message.split_terminator('\0').map(From::from).collect()))
            }
            reply::HOLD => Ok(Self::Hold),
            reply::REFUSE => Ok(Self::Refuse(message)),
            _ => Err(invalid("the reply is not a verdict")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exec_survives_its_bytes_and_no_cut_of_them_passes() {
        let argv = vec![b"rm".to_vec(), Vec::new(), b"a=\xff".to_vec()];
        let program = Program {
            path: "/l".into(),
            real_path: "/rm".into(),
            argv,
            spawns: true,
            is_agent: false,
        };
        let question = Question {
            cwd: "/w".into(),
            env: vec![("A".into(), "b=c".into())],
            subject: Subject::Exec(program),
            strict: true,
            can_wait: false,
        };
        let bytes = question.encode(flag::FOR_PARENT).unwrap();
        assert_eq!(
            crate::protocol::question::read_question(&mut &bytes[..]).unwrap(),
            (question, true)
        );
        assert!(
            (0..bytes.len())
                .all(|cut| crate::protocol::question::read_question(&mut &bytes[..cut]).is_err())
        );
    }
}
