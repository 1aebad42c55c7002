// A narrow float is its bits. `wide` is exact. `narrow` takes an f32 that was rounded to odd, so that the
// two roundings are as good as one.
struct f16 { u16 b; };
struct bf16 { u16 b; };
struct tf32 { u32 b; };
struct e4m3 { u8 b; };
struct e5m2 { u8 b; };
struct ue8m0 { u8 b; };
struct e2m3 { u8 b; };
struct e3m2 { u8 b; };
struct e2m1 { u8 b; };

HELPER f32 sticky(f32 toward_zero, f32 down, f32 up) { return bits<f32>(bits<u32>(toward_zero) | (down < up)); }
HELPER f32 odd(f32 x) { return x; }
HELPER f32 odd(f64 x) { return sticky(__double2float_rz(x), __double2float_rd(x), __double2float_ru(x)); }
HELPER f32 odd(i64 x) { return sticky(__ll2float_rz(x), __ll2float_rd(x), __ll2float_ru(x)); }
HELPER f32 odd(u64 x) { return sticky(__ull2float_rz(x), __ull2float_rd(x), __ull2float_ru(x)); }
HELPER f32 odd_fma(f32 a, f32 b, f32 c) { return sticky(__fmaf_rz(a, b, c), __fmaf_rd(a, b, c), __fmaf_ru(a, b, c)); }

// For the formats that Hopper has no instruction for: M fraction bits, a least exponent of LEAST.
// A code's bits, moved up, are an f32 that is too small by a fixed factor, subnormals included.
template <int M, int LEAST, int SIGN> HELPER f32 decode(u8 b) {
    return bits<f32>((b & (SIGN - 1)) << (23 - M) | (b & SIGN) * (0x80000000u / SIGN)) * bits<f32>((253 + LEAST) << 23);
}
// Adding a number whose last place is the format's rounds to that, and leaves the count of such steps in the low bits.
template <int M, int LEAST, int SIGN> HELPER u8 encode(f32 x) {
    f32 magnitude = fminf(fabsf(x), decode<M, LEAST, SIGN>(SIGN - 1));
    u32 exponent = max(bits<u32>(magnitude) >> 23, 127u + LEAST), large = (exponent + 23 - M) << 23;
    u32 steps = bits<u32>(magnitude + bits<f32>(large)) - large;
    return (((exponent - 127 - LEAST) << M) + steps) | (x == x && signbit(x) ? SIGN : 0);
}

HELPER f32 wide(f16 x) { f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(x.b)); return r; }
HELPER f32 wide(bf16 x) { return bits<f32>((u32)x.b << 16); }
HELPER f32 wide(tf32 x) { return bits<f32>(x.b); }
HELPER f32 wide(e4m3 x) { u32 r; asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(r) : "h"((u16)x.b)); return wide(f16{(u16)r}); }
HELPER f32 wide(e5m2 x) { return wide(f16{(u16)(x.b << 8)}); }
HELPER f32 wide(ue8m0 x) { return bits<f32>(x.b == 255 ? 0x7fffffffu : x.b == 0 ? 0x400000u : (u32)x.b << 23); }
HELPER f32 wide(e2m3 x) { return decode<3, 0, 32>(x.b); }
HELPER f32 wide(e3m2 x) { return decode<2, -2, 32>(x.b); }
HELPER f32 wide(e2m1 x) { return decode<1, 0, 8>(x.b); }

template <class T> HELPER T narrow(f32 x);
template <> HELPER f16 narrow(f32 x) { f16 r; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(r.b) : "f"(x)); return r; }
template <> HELPER bf16 narrow(f32 x) { bf16 r; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(r.b) : "f"(x)); return r; }
template <> HELPER tf32 narrow(f32 x) { u32 r; asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(r) : "f"(x)); return {x != x ? 0x7fffe000u : r & ~0x1fffu}; }
// The fp8 instructions always saturate, so overflow is put back by hand.
template <> HELPER e4m3 narrow(f32 x) {
    u16 r;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(r) : "f"(x));
    return {fabsf(x) <= 464.0f ? (u8)r : (u8)0x7f};
}
template <> HELPER e5m2 narrow(f32 x) {
    u16 r;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(r) : "f"(x));
    return {(u8)(r + (fabsf(x) >= 61440.0f))};
}
template <> HELPER ue8m0 narrow(f32 x) {
    u32 magnitude = bits<u32>(x) & 0x7fffffffu;
    return {(u8)(magnitude <= 0x400000u ? 0u : min((magnitude + 0x7fffffu) >> 23, 255u))};
}
template <> HELPER e2m3 narrow(f32 x) { return {encode<3, 0, 32>(x)}; }
template <> HELPER e3m2 narrow(f32 x) { return {encode<2, -2, 32>(x)}; }
template <> HELPER e2m1 narrow(f32 x) { return {encode<1, 0, 8>(x)}; }

#define NATIVE(T, NAME) \
    HELPER T native_##NAME(T a, T b) { T r; asm(#NAME ".rn." #T " %0, %1, %2;" : "=h"(r.b) : "h"(a.b), "h"(b.b)); return r; }
#define ARITHMETIC(T) NATIVE(T, add) NATIVE(T, sub) NATIVE(T, mul) \
    HELPER T native_fma(T a, T b, T c) { T r; asm("fma.rn." #T " %0, %1, %2, %3;" : "=h"(r.b) : "h"(a.b), "h"(b.b), "h"(c.b)); return r; }
ARITHMETIC(f16)
ARITHMETIC(bf16)
