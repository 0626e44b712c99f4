//! Memory without a heap.
//!
//! It comes from the stack, in a few sizes, so that a small job fits a signal handler's small
//! stack. Only huge jobs use `mmap`, since a mapping made after `vfork` stays in the parent.

use core::ffi::{CStr, c_char, c_int};
use core::mem::MaybeUninit;

use crate::strings::{List, Strings};
use crate::sys::{self, Errno};

const TOO_LONG: Errno = Errno(libc::ERANGE);

/// Calls `work` with `words` zeroed words.
fn with_words<R>(words: usize, work: impl FnOnce(&mut [usize]) -> R) -> sys::Result<R> {
    let mut work = Some(work);
    let mut result = None;
    lend(words, &mut |memory| result = work.take().map(|work| work(memory)))?;
    result.ok_or(TOO_LONG)
}

/// Not generic and not inlined, like [`Text::push`]: every page of code costs every process a fault.
#[inline(never)]
fn lend(words: usize, work: &mut dyn FnMut(&mut [usize])) -> sys::Result<()> {
    #[inline(never)]
    fn on_stack<const N: usize>(words: usize, work: &mut dyn FnMut(&mut [usize])) {
        let mut memory = [MaybeUninit::<usize>::uninit(); N];
        let used = memory.get_mut(..words).unwrap_or_default();
        used.fill(MaybeUninit::new(0));
        // SAFETY: every word was just initialised.
        work(unsafe { &mut *(&raw mut *used as *mut [usize]) });
    }

    match words {
        ..=32 => on_stack::<32>(words, work),
        33..=128 => on_stack::<128>(words, work),
        129..=512 => on_stack::<512>(words, work),
        513..=2048 => on_stack::<2048>(words, work),
        _ => {
            let memory = map(words)?;
            work(memory);
            // SAFETY: the mapping is ours, and `work` cannot have kept a reference to it.
            let _ = unsafe { sys::call(libc::SYS_munmap, [memory.as_ptr() as usize, words * 8]) };
        }
    }
    Ok(())
}

/// Zeroed words that stay until they are unmapped.
fn map(words: usize) -> sys::Result<&'static mut [usize]> {
    let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    let kind = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as usize;
    // SAFETY: a new anonymous mapping is aligned, zeroed and not yet referred to.
    unsafe {
        let start = sys::call(libc::SYS_mmap, [0, words * 8, access, kind, usize::MAX, 0])?;
        Ok(core::slice::from_raw_parts_mut(start as *mut usize, words))
    }
}

/// Calls `work` with the strings as a null-terminated array.
pub fn with_array<'a, R>(
    strings: impl Iterator<Item = &'a CStr> + Clone,
    work: impl FnOnce(Strings<'_>) -> R,
) -> sys::Result<R> {
    with_words(strings.clone().count() + 1, |slots| work(fill(slots, &mut { strings })))
}

/// Copies the strings into an array that is never freed.
pub fn permanent_array(strings: Strings<'_>) -> sys::Result<Strings<'static>> {
    let count = strings.iter().count();
    let length: usize = strings.iter().map(|string| string.count_bytes() + 1).sum();
    let mut text = Text::over(map(length / 8 + 1)?);
    for string in strings.iter() {
        text.push(string.to_bytes_with_nul())?;
    }
    let mut copies = text.memory.split_inclusive(|&byte| byte == 0).filter_map(until_nul);
    Ok(fill(map(count + 1)?, &mut copies))
}

/// Leaves the last of the zeroed slots as the terminator.
fn fill<'s, 'a: 's>(slots: &'s mut [usize], strings: List<'a, '_>) -> Strings<'s> {
    let room = slots.len().saturating_sub(1);
    for (slot, string) in slots.iter_mut().take(room).zip(strings) {
        *slot = string.as_ptr() as usize;
    }
    // SAFETY: the slots hold C strings that outlive them, and then a null pointer.
    unsafe { Strings::new(slots.as_ptr().cast::<*const c_char>()) }
}

fn until_nul(bytes: &[u8]) -> Option<&CStr> {
    let with_nul = bytes.get(..=bytes.iter().position(|&byte| byte == 0)?)?;
    // SAFETY: it ends at its first NUL.
    Some(unsafe { CStr::from_bytes_with_nul_unchecked(with_nul) })
}

/// Calls `work` with an empty text that has room for `length` bytes.
pub fn with_text<R>(
    length: usize,
    work: impl FnOnce(&mut Text<'_>) -> sys::Result<R>,
) -> sys::Result<R> {
    with_words(length / 8 + 1, |words| work(&mut Text::over(words)))?
}

/// Calls `work` with the pieces joined.
pub fn with_joined<R>(pieces: &[&[u8]], work: impl FnOnce(&CStr) -> R) -> sys::Result<R> {
    with_text(pieces.iter().map(|piece| piece.len()).sum(), |text| {
        text.extend(pieces)?;
        Ok(work(text.as_c_str()))
    })
}

/// A growing C string in borrowed memory.
pub struct Text<'a> {
    memory: &'a mut [u8],
    length: usize,
}

impl<'a> Text<'a> {
    fn over(words: &'a mut [usize]) -> Self {
        let start = words.as_mut_ptr().cast::<u8>();
        let size = size_of_val(words);
        // SAFETY: the same initialised memory, as bytes.
        Self { memory: unsafe { core::slice::from_raw_parts_mut(start, size) }, length: 0 }
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.memory.get(..self.length).unwrap_or_default()
    }

    pub fn as_c_str(&self) -> &CStr {
        until_nul(self.memory).unwrap_or_default()
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
        if let Some(end) = self.memory.get_mut(self.length) {
            *end = 0;
        }
    }

    /// Lets `write` fill the free room; it returns how much it used.
    pub fn append(
        &mut self,
        write: impl FnOnce(&mut [u8]) -> sys::Result<usize>,
    ) -> sys::Result<()> {
        let last = self.memory.len().saturating_sub(1);
        let written = write(self.memory.get_mut(self.length..last).ok_or(TOO_LONG)?);
        self.length += written.unwrap_or(0);
        self.truncate(last);
        written.map(drop)
    }

    #[inline(never)]
    pub fn push(&mut self, bytes: &[u8]) -> sys::Result<()> {
        self.append(|room| {
            let room = room.get_mut(..bytes.len()).ok_or(TOO_LONG)?;
            for (to, from) in room.iter_mut().zip(bytes) {
                *to = *from;
            }
            Ok(bytes.len())
        })
    }

    pub fn extend(&mut self, pieces: &[&[u8]]) -> sys::Result<()> {
        for piece in pieces {
            self.push(piece)?;
        }
        Ok(())
    }

    /// Appends `/proc/self/fd/N`.
    pub fn push_descriptor_path(&mut self, fd: c_int) -> sys::Result<()> {
        self.push(b"/proc/self/fd/")?;
        let fd = fd.unsigned_abs();
        let powers = core::iter::successors(Some(1_000_000_000_u32), |power| Some(power / 10));
        for power in powers.take(10).filter(|&power| power <= fd.max(1)) {
            self.push(&[b'0' + (fd.checked_div(power).unwrap_or(0) % 10) as u8])?;
        }
        Ok(())
    }

    /// Appends the path of the file that a descriptor refers to.
    pub fn push_path_of(&mut self, fd: c_int) -> sys::Result<()> {
        with_text(32, |link| {
            link.push_descriptor_path(fd)?;
            self.append(|room| sys::read_link(link.as_c_str(), room))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_refuses_what_does_not_fit_and_keeps_the_rest() {
        with_text(7, |text| {
            assert!(text.push(b"1234567").is_ok() && text.push(b"8").is_err());
            assert_eq!(text.as_c_str(), c"1234567");
            Ok(())
        })
        .ok()
        .unwrap();
    }

    #[test]
    fn descriptor_numbers_are_decimal() {
        for (fd, path) in [(0, c"/proc/self/fd/0"), (1005, c"/proc/self/fd/1005")] {
            let same = with_text(32, |text| {
                text.push_descriptor_path(fd).map(|()| text.as_c_str() == path)
            });
            assert!(same == Ok(true));
        }
    }

    #[test]
    fn arrays_of_every_size_are_whole() {
        for count in [0, 31, 32, 127, 128, 2047, 2048, 100_000] {
            let copied =
                with_array(core::iter::repeat_n(c"x", count), |array| array.iter().count());
            assert!(copied == Ok(count));
        }
    }
}
