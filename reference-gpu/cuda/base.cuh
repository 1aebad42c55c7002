typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef float flex32;
typedef double f64;
typedef u8 boolean;

#define HELPER __device__ __forceinline__
// For what is so long that a copy at each use would be most of the time to compile.
#define CALLED static __device__ __noinline__

constexpr __device__ int alignment(int size) { return (size & -size) < 16 ? size & -size : 16; }
template <class T, int N> struct alignas(alignment(sizeof(T) * N)) vec { T e[N]; };

template <class To, class From> HELPER To bits(From from) { To to; memcpy(&to, &from, sizeof to); return to; }

// As bytes, which may alias anything.
template <class T> struct alignas(T) bytes { u8 b[sizeof(T)]; };
template <class T> HELPER T load(const T* at) { return bits<T>(*(const bytes<T>*)at); }
template <class T> HELPER void store(T* at, T item) { *(bytes<T>*)at = bits<bytes<T>>(item); }

template <int SIZE> struct sized;
template <> struct sized<1> { typedef u8 type; };
template <> struct sized<2> { typedef u16 type; };
template <> struct sized<4> { typedef u32 type; };
template <> struct sized<8> { typedef u64 type; };
template <class T> using raw = typename sized<sizeof(T)>::type;

// An undefined value may be computed and then dropped, so no helper may have undefined behaviour in C++.
template <class T> constexpr __device__ bool is_signed() { return (T)-1 < 0; }
template <class T> constexpr __device__ T most() { return (T)((raw<T>)-1 >> is_signed<T>()); }
template <class T> constexpr __device__ T least() { return (T)~most<T>(); }
// ptxas negates 16 bits in 32, and takes -(-32768) for positive. So no 16-bit arithmetic may reach it.
HELPER u32 opaque(u32 x) { asm("" : "+r"(x)); return x; }
// It takes the result of abs for one that is not negative too, so it must not see that either.
template <class T> HELPER T magnitude(T x) { u64 sign = (i32)opaque(x < 0 ? -1 : 0); return (T)(((u64)x ^ sign) - sign); }
// Where bits change between float and integer, ptxas may convert the number. It cannot see through this zero.
__constant__ u32 unknown_zero;
template <class T> HELPER T hidden(T x) {
    typedef typename sized<sizeof(T) % 4 == 0 ? 4 : 1>::type word;
    auto words = bits<vec<word, sizeof(T) / sizeof(word)>>(x);
    for (word& each : words.e) each ^= unknown_zero;
    return bits<T>(words);
}
template <class T> HELPER T quotient(T a, T b) { return b == 0 || (is_signed<T>() && a == least<T>() && b == (T)-1) ? a : a / b; }
template <class T> HELPER T modulus(T a, T b) { return b == 0 || (is_signed<T>() && b == (T)-1) ? 0 : a % b; }
template <class T> HELPER bool rounded_up(T a, T b) { return modulus(a, b) != 0 && (a < 0) != (b < 0); }
template <class T> HELPER T saturating_add(T a, T b) {
    T sum = (T)((u64)a + (u64)b);
    return b < 0 ? (sum > a ? least<T>() : sum) : (sum < a ? most<T>() : sum);
}
template <class T> HELPER T saturating_sub(T a, T b) {
    T difference = (T)((u64)a - (u64)b);
    return b < 0 ? (difference < a ? most<T>() : difference) : (difference > a ? least<T>() : difference);
}
template <class To, class From> HELPER To clamp_int(From x) {
    return x < 0 ? ((i64)x < (i64)least<To>() ? least<To>() : (To)x) : ((u64)x > (u64)most<To>() ? most<To>() : (To)x);
}
HELPER i32 dp4a(i32 a, i32 b, i32 c) { i32 r; asm("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c)); return r; }
template <class To, class From> HELPER To truncate(From x) {
    if constexpr (sizeof(From) == 4 && sizeof(To) <= 4) return is_signed<To>() ? clamp_int<To>(__float2int_rz(x)) : clamp_int<To>(__float2uint_rz(x));
    return x != x ? 0 : is_signed<To>() ? clamp_int<To>(__double2ll_rz(x)) : clamp_int<To>(__double2ull_rz(x));
}

template <class T> HELPER T canonical(T x) { return x != x ? bits<T>((raw<T>)((raw<T>)-1 >> 1)) : x; }
template <class T> HELPER T lesser(T a, T b) { return a < b || b != b || (a == b && signbit(a)) ? a : b; }
// ptxas turns max(min(x, 1), 0) into a saturation, which is wrong for NaN, so no NaN may reach this min.
template <> HELPER f32 lesser(f32 a, f32 b) {
    f32 r;
    asm("{ .reg .pred p; .reg .f32 x, y; setp.nan.f32 p, %1, %1; selp.f32 x, %2, %1, p; "
        "setp.nan.f32 p, %2, %2; selp.f32 y, x, %2, p; min.f32 %0, x, y; }" : "=f"(r) : "f"(a), "f"(b));
    return r;
}
template <class T> HELPER T greater(T a, T b) { return a > b || b != b || (a == b && signbit(b)) ? a : b; }
template <class T> HELPER T finite(T x, T most) { return fabs(x) > most ? copysign(most, x) : x; }
template <class T> CALLED T rem(T a, T b) { return fmod(a, b); }
template <class T> HELPER T rem_floor(T a, T b) {
    T rest = rem(a, b);
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}
