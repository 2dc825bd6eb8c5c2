//! Arrays that no cache holds. Huge pages mean far fewer page faults, and fewer misses of the TLB.

use super::lanes::WORDS;

/// Brings `values` into the cache in order, which is the only way that memory is fast.
#[inline(always)]
pub(super) fn fetch(values: &[f32]) {
    std::hint::black_box(values.iter().step_by(WORDS).fold(0, |bits, value| bits | value.to_bits()));
}

/// `length` zeros, on huge pages where the system gives them on request.
pub fn zeros(length: usize) -> Vec<f32> {
    let mut values = vec![0.0; length];
    prefer_huge_pages(&mut values);
    values
}

/// Only advice, and only of use before the memory is first touched.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(super) fn prefer_huge_pages<T>(memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let length = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            // SAFETY: the range lies within `memory`, and this advice changes no content.
            unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
}
