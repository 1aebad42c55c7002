// A fragment lies in registers as mma.sync wants it, in tiles of 16 x 8 x 16 that are padded with zeros.
// Within a tile, a unit holds every fourth k, so that one layout serves every type.
enum Role { ROLE_A, ROLE_B, ROLE_ACCUMULATOR };

template <class T, Role ROLE, int M, int N, int K> struct fragment {
    static constexpr int MT = (M + 15) / 16, NT = (N + 7) / 8, KT = (K + 15) / 16;
    static constexpr int SIZE = ROLE == ROLE_A ? MT * KT * 8 : ROLE == ROLE_B ? NT * KT * 4 : MT * NT * 4;
    T e[SIZE];

    static HELPER u32 row(int e) {
        return ROLE == ROLE_A ? e / 8 / KT * 16 + e / 4 % 2 * 8 + lane() / 4
             : ROLE == ROLE_B ? e / 4 % KT * 16 + e % 4 * 4 + lane() % 4
                              : e / 4 / NT * 16 + e / 2 % 2 * 8 + lane() / 4;
    }
    static HELPER u32 column(int e) {
        return ROLE == ROLE_A ? e / 8 % KT * 16 + e % 4 * 4 + lane() % 4
             : ROLE == ROLE_B ? e / 4 / KT * 8 + lane() / 4
                              : e / 4 % NT * 8 + lane() % 4 * 2 + e % 2;
    }
    static HELPER bool has(int e) { return row(e) < (ROLE == ROLE_B ? K : M) && column(e) < (ROLE == ROLE_A ? K : N); }

    // `count` elements of k's tile `kt`, from `e` on, as one register.
    HELPER u64 word(int kt, int e, int count) const {
        u64 joined = 0;
        for (int at = 0; at < count; at++) {
            if (kt < KT && has(e + at)) joined |= (u64)bits<raw<T>>(this->e[e + at]) << (8 * sizeof(T) * at);
        }
        return joined;
    }
};

// Four bytes of every fourth k become four consecutive ones. The order matters to fp8 alone.
HELPER u32 consecutive(u32 word) {
    u32 joined = 0;
    for (int at = 0; at < 4; at++) joined |= (__shfl_sync(~0u, word, (lane() & ~3u) + at) >> (lane() % 4 * 8) & 255) << (8 * at);
    return joined;
}

// One instruction each. A(half, j, count) and B(j, count) give registers from the jth of a unit's k on.
#define A(half, j, count) a.word(kt + (j) / 4, ((mt * a.KT + kt + (j) / 4) * 2 + half) * 4 + (j) % 4, count)
#define B(j, count) b.word(kt + (j) / 4, (nt * b.KT + kt + (j) / 4) * 4 + (j) % 4, count)
#define SUM(kind) "+" kind(sum[0]), "+" kind(sum[1]), "+" kind(sum[2]), "+" kind(sum[3])
#define HALVES "r"((u32)A(0, 0, 2)), "r"((u32)A(1, 0, 2)), "r"((u32)A(0, 2, 2)), "r"((u32)A(1, 2, 2)), "r"((u32)B(0, 2)), "r"((u32)B(2, 2))
#define MMA_16(types) \
    asm volatile("mma.sync.aligned.m16n8k16.row.col." types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : SUM("f") : HALVES)
#define MMA_HALF(types) { \
    u32 low = sum[0].b | (u32)sum[1].b << 16, high = sum[2].b | (u32)sum[3].b << 16; \
    asm volatile("mma.sync.aligned.m16n8k16.row.col." types " {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};" : "+r"(low), "+r"(high) : HALVES); \
    sum[0].b = low, sum[1].b = low >> 16, sum[2].b = high, sum[3].b = high >> 16; }
#define MMA_4(types, kind, T, operand) \
    for (int j = 0; j < 4 && 16 * kt + 4 * j < K; j++) \
        asm volatile("mma.sync.aligned.m16n8k4.row.col." types " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" \
            : SUM(kind) : operand(bits<T>((raw<T>)A(0, j, 1))), operand(bits<T>((raw<T>)A(1, j, 1))), operand(bits<T>((raw<T>)B(j, 1))))
#define MMA_TF32(types) if constexpr (M == 16 && N == 8 && K == 8) \
    asm volatile("mma.sync.aligned.m16n8k8.row.col." types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : SUM("f") \
        : "r"((u32)A(0, 0, 1)), "r"((u32)A(1, 0, 1)), "r"((u32)A(0, 1, 1)), "r"((u32)A(1, 1, 1)), "r"((u32)B(0, 1)), "r"((u32)B(1, 1))); \
    else MMA_4(types, "f", u32, "r")
#define MMA_F64(types) MMA_4(types, "d", f64, "d")
#define MMA_INT(types) \
    asm volatile("mma.sync.aligned.m16n8k16.row.col." types " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" \
        : SUM("r") : "r"((u32)A(0, 0, 4)), "r"((u32)A(1, 0, 4)), "r"((u32)B(0, 4)))
#define MMA_FP8(types) if (kt % 2 == 0) \
    asm volatile("mma.sync.aligned.m16n8k32.row.col." types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : SUM("f") : "r"(consecutive(A(0, 0, 4))), "r"(consecutive(A(1, 0, 4))), "r"(consecutive(A(0, 4, 4))), \
          "r"(consecutive(A(1, 4, 4))), "r"(consecutive(B(0, 4))), "r"(consecutive(B(4, 4))))

#define MULTIPLY(TA, TB, TC, instruction, types) \
    template <int M, int N, int K> HELPER void multiply(fragment<TC, ROLE_ACCUMULATOR, M, N, K>& d, const fragment<TA, ROLE_A, M, N, K>& a, \
        const fragment<TB, ROLE_B, M, N, K>& b, const fragment<TC, ROLE_ACCUMULATOR, M, N, K>& c) { \
        for (int mt = 0; mt < a.MT; mt++) for (int nt = 0; nt < a.NT; nt++) { \
            TC sum[4]; \
            for (int e = 0; e < 4; e++) sum[e] = c.e[(mt * a.NT + nt) * 4 + e]; \
            for (int kt = 0; kt < a.KT; kt++) instruction(types); \
            for (int e = 0; e < 4; e++) d.e[(mt * a.NT + nt) * 4 + e] = sum[e]; \
        } \
    }
