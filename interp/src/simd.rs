//! Compiles code once for each SIMD level, and picks among the copies at run time.

use alloc::vec::Vec;

use fearless_simd::Level;

/// Evaluates `$body` with `$simd` as the token of a [`SimdLevel`]. On x86-64 there is no copy for SSE4.2,
/// which would add a quarter to the build for few processors.
#[cfg(target_arch = "x86_64")]
macro_rules! at_level {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level.level {
            fearless_simd::Level::Avx512($simd) => $body,
            fearless_simd::Level::Avx2($simd) => $body,
            other => match other.as_sse2() {
                Some($simd) => $body,
                None => unreachable!("every x86-64 has SSE2"),
            },
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
macro_rules! at_level {
    ($level:expr, $simd:ident => $body:expr) => {
        fearless_simd::dispatch!($level.level, $simd => $body)
    };
}
pub(crate) use at_level;

/// A SIMD instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    pub(crate) level: Level,
    name: &'static str,
}

impl SimdLevel {
    /// Every level that can run here, from narrowest to widest.
    pub fn available() -> Vec<Self> {
        let best = Level::try_detect().unwrap_or(Level::baseline());
        #[cfg(target_arch = "x86_64")]
        let levels = [
            best.as_sse2().map(|simd| (Level::Sse2(simd), "sse2")),
            best.as_avx2().map(|simd| (Level::Avx2(simd), "avx2")),
            best.as_avx512().map(|simd| (Level::Avx512(simd), "avx512")),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [Some(match () {
            () if best.is_fallback() => (best, "scalar"),
            () if cfg!(target_arch = "aarch64") => (best, "neon"),
            () if cfg!(target_family = "wasm") => (best, "simd128"),
            () => (best, "simd"),
        })];
        levels.into_iter().flatten().map(|(level, name)| Self { level, name }).collect()
    }

    /// The widest level that can run here.
    pub fn best() -> Self {
        Self::available().pop().expect("the baseline is always available")
    }

    /// Such as `avx2`.
    pub fn name(self) -> &'static str {
        self.name
    }
}

/// Keeps the compiler from vectorising a loop across blocks, with gathers, when its body is a block already.
#[inline(always)]
pub fn one_block_at_a_time() {
    core::hint::black_box(());
}

/// Starts the code that follows in the middle of a cache line. A chain can take a third longer if its dispatch straddles
/// two, which the linker would decide anew in each build. From here, the dispatch of AVX2's tiles lies within one.
#[inline(always)]
#[allow(unsafe_code)]
pub fn align_code() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: the padding is no-ops.
    unsafe {
        core::arch::asm!(".p2align 6", ".nops 32", options(nomem, nostack, preserves_flags));
    }
}

/// Asks for the cache line at `address` of `bytes`, which need not exist.
#[inline(always)]
pub fn prefetch(bytes: &[u8], address: usize) {
    prefetch_at(bytes.as_ptr().addr().wrapping_add(address));
}

#[inline(always)]
#[allow(unsafe_code, unused_unsafe)]
pub fn prefetch_at(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and SSE is part of x86-64.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(core::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    core::hint::black_box(address);
}
