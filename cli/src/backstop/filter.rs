//! The calls that the backstop watches, and the BPF program that picks them out.
//!
//! To watch another call, add it to [`Watched`] and [`CALLS`]. It is then reported unless the library
//! has marked it; [`conditions`] can let more of it pass.

use hermes_shim_preload::change::{self, CHANGING_FLAGS, COLUMNS, Call, NO_CALL};
use hermes_shim_preload::wire::{CLEARED, HARMLESS_SIGNALS, PROBE, PROBE_ERRNO};
use libc::{
    BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W,
    sock_filter,
};

/// An option of `prctl` that the kernel does not have: it asks to start a program outside the filter.
pub const START_OUTSIDE: u32 = 0x6873_6f75;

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
    Connect,
    /// Only with [`START_OUTSIDE`], or an option by which a process confines itself.
    Prctl,
    Seccomp,
    LandlockRestrict,
}

/// Each call's numbers on x86-64, i386, AArch64 and Arm. Those for files are in [`change::CALLS`].
const CALLS: &[(Watched, [u16; 4])] = &[
    (Watched::Execve, [59, 11, 221, 11]),
    (Watched::Execveat, [322, 358, 281, 387]),
    (Watched::Kill, [62, 37, 129, 37]),
    (Watched::SignalTask, [200, 238, 130, 238]),
    (Watched::SignalTask, [129, 178, 138, 178]),
    (Watched::SignalThread, [234, 270, 131, 268]),
    (Watched::SignalThread, [297, 335, 240, 363]),
    (Watched::SignalPidfd, [424; 4]),
    (Watched::Connect, [42, 362, 203, 283]),
    (Watched::Prctl, [157, 172, 167, 172]),
    (Watched::Seccomp, [317, 354, 277, 383]),
    (Watched::LandlockRestrict, [446; 4]),
];

/// One way of making system calls.
pub struct Abi {
    pub audit_arch: u32,
    pub pointer_size: usize,
}

#[cfg(target_arch = "x86_64")]
const ABIS: [Abi; 2] = [
    Abi { audit_arch: 0xc000_003e, pointer_size: 8 },
    Abi { audit_arch: 0x4000_0003, pointer_size: 4 },
];
#[cfg(target_arch = "aarch64")]
const ABIS: [Abi; 2] = [
    Abi { audit_arch: 0xc000_00b7, pointer_size: 8 },
    Abi { audit_arch: 0x4000_0028, pointer_size: 4 },
];

/// x32 programs make x86-64 calls with this bit set.
const X32: u32 = 0x4000_0000;

/// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const fn argument(index: usize) -> u32 {
    16 + 8 * index as u32
}

const ALLOW: sock_filter = finish(libc::SECCOMP_RET_ALLOW);
const REPORT: sock_filter = finish(libc::SECCOMP_RET_USER_NOTIF);

impl Watched {
    /// Which argument is the signal.
    pub fn signal_argument(self) -> Option<usize> {
        match self {
            Self::SignalThread => Some(2),
            Self::Kill | Self::SignalTask | Self::SignalPidfd => Some(1),
            _ => None,
        }
    }

    /// Whether it is watched only to know who may have a program started outside the filter.
    pub fn is_about_confinement(self) -> bool {
        matches!(self, Self::Prctl | Self::Seccomp | Self::LandlockRestrict)
    }
}

impl Abi {
    pub fn arguments(&self, call: &crate::base::sys::seccomp::Call) -> [u64; 6] {
        call.args.map(|word| if self.pointer_size == 4 { u64::from(word as u32) } else { word })
    }

    fn calls(&self) -> impl Iterator<Item = (u32, Watched)> {
        let column = COLUMNS[usize::from(self.pointer_size == 4)];
        let files = change::CALLS.iter().map(|&(call, numbers)| (Watched::File(call), numbers));
        files
            .chain(CALLS.iter().copied())
            .filter(move |(_, numbers)| numbers[column] != NO_CALL)
            .map(move |(call, numbers)| (numbers[column].into(), call))
    }
}

pub fn identify(arch: u32, number: u32) -> Option<(&'static Abi, Watched)> {
    let abi = ABIS.iter().find(|abi| abi.audit_arch == arch)?;
    Some((abi, abi.calls().find(|&(known, _)| known == number)?.1))
}

/// Other calls are allowed by their number alone, which lets the kernel skip the filter for them.
pub fn program(watches_confinement: bool) -> Vec<u8> {
    let mut code = vec![load(ARCH)];
    for abi in &ABIS {
        let block = for_abi(abi, watches_confinement);
        // A conditional jump reaches only 255 instructions.
        code.push(jump_if(BPF_JEQ, abi.audit_arch, 1));
        code.push(instruction(BPF_JMP | BPF_JA, block.len() as u32));
        code.extend(block);
    }
    code.push(ALLOW);
    encode(&code)
}

pub fn allow_all() -> Vec<u8> {
    encode(&[ALLOW])
}

fn for_abi(abi: &Abi, watches_confinement: bool) -> Vec<sock_filter> {
    let refuse = finish(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    let mut code = vec![load(NUMBER), jump_unless(BPF_JGE, X32, 1), refuse];
    // The kernel's time to install a filter goes by its length, so most calls share one ending.
    let mut plain = Vec::new();
    for (number, call) in abi.calls() {
        if call.is_about_confinement() && !watches_confinement {
            continue;
        }
        let mut block = conditions(call);
        if block.is_empty() {
            plain.push(number);
            continue;
        }
        if !call.is_about_confinement() {
            block.extend(report_unless_cleared());
        }
        code.extend(when_equal(number, block));
    }
    code.extend(when_any(&plain, report_unless_cleared()));
    code.push(ALLOW);
    code
}

/// What settles a call before the library's mark is looked at. No mark hides a call that confines.
fn conditions(call: Watched) -> Vec<sock_filter> {
    let mut code = Vec::new();
    match call {
        Watched::File(call) => {
            if let Some(index) = call.flags_argument() {
                let changes = jump_if(BPF_JSET, CHANGING_FLAGS as u32, 1);
                code.extend([load(argument(index)), changes, ALLOW]);
            }
        }
        Watched::Kill => {
            code.extend(when_marked(PROBE, finish(libc::SECCOMP_RET_ERRNO | PROBE_ERRNO as u32)));
        }
        Watched::Prctl => {
            let options =
                [libc::PR_SET_NO_NEW_PRIVS as u32, libc::PR_SET_SECCOMP as u32, START_OUTSIDE];
            code.push(load(argument(0)));
            code.extend(when_any(&options, vec![REPORT]));
            code.push(ALLOW);
        }
        Watched::Seccomp | Watched::LandlockRestrict => code.push(REPORT),
        _ => {}
    }
    if let Some(index) = call.signal_argument() {
        code.push(load(argument(index)));
        code.extend(when_any(&HARMLESS_SIGNALS.map(|signal| signal as u32), vec![ALLOW]));
    }
    code
}

fn report_unless_cleared() -> Vec<sock_filter> {
    [when_marked(CLEARED, ALLOW), vec![REPORT]].concat()
}

fn when_marked(mark: u64, result: sock_filter) -> Vec<sock_filter> {
    let upper_half =
        [vec![load(argument(5) + 4)], when_equal((mark >> 32) as u32, vec![result])].concat();
    [vec![load(argument(5))], when_equal(mark as u32, upper_half)].concat()
}

fn when_equal(value: u32, code: Vec<sock_filter>) -> Vec<sock_filter> {
    when_any(&[value], code)
}

/// Runs `code` if the loaded word is one of `values`, and skips it otherwise.
fn when_any(values: &[u32], code: Vec<sock_filter>) -> Vec<sock_filter> {
    let Some((&last, others)) = values.split_last() else { return Vec::new() };
    let mut tests = Vec::new();
    for (index, &value) in others.iter().enumerate() {
        tests.push(jump_if(BPF_JEQ, value, others.len() - index));
    }
    tests.push(jump_unless(BPF_JEQ, last, code.len()));
    [tests, code].concat()
}

fn jump_if(test: u32, value: u32, skipped: usize) -> sock_filter {
    sock_filter { jt: distance(skipped), ..instruction(BPF_JMP | test | BPF_K, value) }
}

fn jump_unless(test: u32, value: u32, skipped: usize) -> sock_filter {
    sock_filter { jf: distance(skipped), ..instruction(BPF_JMP | test | BPF_K, value) }
}

fn distance(skipped: usize) -> u8 {
    u8::try_from(skipped).expect("the filter's blocks are short")
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset)
}

const fn finish(action: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, action)
}

const fn instruction(code: u32, value: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: value }
}

fn encode(code: &[sock_filter]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size_of_val(code));
    for instruction in code {
        bytes.extend(instruction.code.to_ne_bytes());
        bytes.extend([instruction.jt, instruction.jf]);
        bytes.extend(instruction.k.to_ne_bytes());
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_native_numbers_are_libcs() {
        for (number, call) in [
            (libc::SYS_execve, Watched::Execve),
            (libc::SYS_execveat, Watched::Execveat),
            (libc::SYS_kill, Watched::Kill),
            (libc::SYS_tkill, Watched::SignalTask),
            (libc::SYS_rt_sigqueueinfo, Watched::SignalTask),
            (libc::SYS_tgkill, Watched::SignalThread),
            (libc::SYS_rt_tgsigqueueinfo, Watched::SignalThread),
            (libc::SYS_pidfd_send_signal, Watched::SignalPidfd),
            (libc::SYS_connect, Watched::Connect),
            (libc::SYS_prctl, Watched::Prctl),
            (libc::SYS_seccomp, Watched::Seccomp),
            (libc::SYS_landlock_restrict_self, Watched::LandlockRestrict),
        ] {
            let found = identify(ABIS[0].audit_arch, number as u32).map(|(_, call)| call);
            assert_eq!(found, Some(call));
        }
    }
}
