//! The calls that the backstop watches, and the BPF program that picks them out.

use hermes_shim_preload::change::{self, CHANGING_FLAGS, COLUMNS, Call, NO_CALL};
use hermes_shim_preload::wire::{CLEARED, HARMLESS_SIGNALS, PROBE, PROBE_ERRNO};
use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watched {
    Execve,
    Execveat,
    Kill,
    /// `tkill` and `rt_sigqueueinfo`: an id, then the signal.
    SignalTask,
    /// `tgkill` and `rt_tgsigqueueinfo`: a process, a thread, then the signal.
    SignalThread,
    SignalPidfd,
    File(Call),
}

/// One way of making system calls.
pub struct Abi {
    pub audit_arch: u32,
    pub pointer_size: usize,
    /// The numbers of the calls in [`CALLS`].
    numbers: [u32; 8],
}

const CALLS: [Watched; 8] = {
    use Watched::*;
    [Execve, Execveat, Kill, SignalTask, SignalTask, SignalThread, SignalThread, SignalPidfd]
};

#[cfg(target_arch = "x86_64")]
const ABIS: [Abi; 2] = [
    Abi {
        audit_arch: 0xc000_003e,
        pointer_size: 8,
        numbers: [59, 322, 62, 200, 129, 234, 297, 424],
    },
    Abi {
        audit_arch: 0x4000_0003,
        pointer_size: 4,
        numbers: [11, 358, 37, 238, 178, 270, 335, 424],
    },
];
#[cfg(target_arch = "aarch64")]
const ABIS: [Abi; 2] = [
    Abi {
        audit_arch: 0xc000_00b7,
        pointer_size: 8,
        numbers: [221, 281, 129, 130, 138, 131, 240, 424],
    },
    Abi {
        audit_arch: 0x4000_0028,
        pointer_size: 4,
        numbers: [11, 387, 37, 238, 178, 268, 363, 424],
    },
];

/// x32 programs make x86-64 calls with this bit set.
const X32: u32 = 0x4000_0000;

/// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const fn argument(index: usize) -> u32 {
    16 + 8 * index as u32
}

impl Watched {
    /// Which argument is the signal.
    pub fn signal_argument(self) -> Option<usize> {
        match self {
            Self::Execve | Self::Execveat | Self::File(_) => None,
            Self::SignalThread => Some(2),
            Self::Kill | Self::SignalTask | Self::SignalPidfd => Some(1),
        }
    }
}

impl Abi {
    pub fn arguments(&self, call: &crate::base::sys::seccomp::Call) -> [u64; 6] {
        call.args.map(|word| if self.pointer_size == 4 { u64::from(word as u32) } else { word })
    }

    fn calls(&self) -> impl Iterator<Item = (u32, Watched)> {
        let column = COLUMNS[usize::from(self.pointer_size == 4)];
        let files = change::CALLS.iter().filter(move |(_, numbers)| numbers[column] != NO_CALL);
        files
            .map(move |(call, numbers)| (numbers[column].into(), Watched::File(*call)))
            .chain(self.numbers.into_iter().zip(CALLS))
    }
}

pub fn identify(arch: u32, number: u32) -> Option<(&'static Abi, Watched)> {
    let abi = ABIS.iter().find(|abi| abi.audit_arch == arch)?;
    Some((abi, abi.calls().find(|&(known, _)| known == number)?.1))
}

/// Other calls are allowed by their number alone, which lets the kernel skip the filter for them.
pub fn program() -> Vec<sock_filter> {
    let for_abi = |abi: &Abi| {
        let refuse = finish(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
        let mut code = vec![load(NUMBER), jump(BPF_JGE, X32, 1), refuse];
        // The kernel's time to install a filter goes by its length, so most calls share one ending.
        let is_plain = |call: Watched| {
            call.signal_argument().is_none()
                && !matches!(call, Watched::File(call) if call.flags_argument().is_some())
        };
        let (plain, others): (Vec<_>, Vec<_>) = abi.calls().partition(|&(_, call)| is_plain(call));
        for (number, call) in others {
            code.extend(when_equal(number, for_call(call)));
        }
        for (index, &(number, _)) in plain.iter().enumerate() {
            code.push(sock_filter { jt: (plain.len() - index) as u8, ..jump(BPF_JEQ, number, 0) });
        }
        code.push(finish(libc::SECCOMP_RET_ALLOW));
        code.extend(for_call(Watched::Execve));
        when_equal(abi.audit_arch, code)
    };
    let by_abi = ABIS.iter().flat_map(for_abi);
    [load(ARCH)].into_iter().chain(by_abi).chain([finish(libc::SECCOMP_RET_ALLOW)]).collect()
}

fn for_call(call: Watched) -> Vec<sock_filter> {
    let allow = finish(libc::SECCOMP_RET_ALLOW);
    let mut code = Vec::new();
    if let Watched::File(call) = call
        && let Some(index) = call.flags_argument()
    {
        code.extend([
            load(argument(index)),
            sock_filter { jt: 1, ..jump(BPF_JSET, CHANGING_FLAGS as u32, 0) },
            allow,
        ]);
    }
    code.extend(when_marked(CLEARED, allow));
    if call == Watched::Kill {
        code.extend(when_marked(PROBE, finish(libc::SECCOMP_RET_ERRNO | PROBE_ERRNO as u32)));
    }
    if let Some(index) = call.signal_argument() {
        code.push(load(argument(index)));
        code.extend(
            HARMLESS_SIGNALS.iter().flat_map(|&signal| when_equal(signal as u32, vec![allow])),
        );
    }
    code.push(finish(libc::SECCOMP_RET_USER_NOTIF));
    code
}

fn when_marked(mark: u64, result: sock_filter) -> Vec<sock_filter> {
    let upper_half =
        [vec![load(argument(5) + 4)], when_equal((mark >> 32) as u32, vec![result])].concat();
    [vec![load(argument(5))], when_equal(mark as u32, upper_half)].concat()
}

/// Runs `code` if the loaded word is `value`, and skips it otherwise.
fn when_equal(value: u32, code: Vec<sock_filter>) -> Vec<sock_filter> {
    let length = u8::try_from(code.len()).expect("the filter's blocks are short");
    [vec![jump(BPF_JEQ, value, length)], code].concat()
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump(test: u32, value: u32, skip_if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: 0, jf: skip_if_false, k: value }
}

fn finish(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_native_numbers_are_libcs() {
        let expected = [
            libc::SYS_execve,
            libc::SYS_execveat,
            libc::SYS_kill,
            libc::SYS_tkill,
            libc::SYS_rt_sigqueueinfo,
            libc::SYS_tgkill,
            libc::SYS_rt_tgsigqueueinfo,
            libc::SYS_pidfd_send_signal,
        ];
        assert_eq!(ABIS[0].numbers.map(i64::from), expected);
    }
}
