// The state of a barrier and a token are 64 bits. A tensor map is a parameter that the driver fills.
struct alignas(64) tensor_map { u64 words[16]; };

HELPER u32 in_shared(const void* at) { return (u32)__cvta_generic_to_shared(at); }
HELPER u64 in_global(const void* at) { return (u64)__cvta_generic_to_global(at); }

HELPER void barrier_init(u64* at, u32 count) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(in_shared(at)), "r"(count) : "memory");
}
HELPER void barrier_expect(u64* at, u32 bytes) {
    asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;" :: "r"(in_shared(at)), "r"(bytes) : "memory");
}
HELPER u64 barrier_arrive(u64* at, u32 count) {
    u64 token;
    asm volatile("mbarrier.arrive.shared::cta.b64 %0, [%1], %2;" : "=l"(token) : "r"(in_shared(at)), "r"(count) : "memory");
    return token;
}
#define WAIT(form, operand) for (u32 has_ended = 0; !has_ended;) \
    asm volatile("{ .reg .pred p; mbarrier.try_wait" form ".shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" \
        : "=r"(has_ended) : "r"(in_shared(at)), operand : "memory")
HELPER void barrier_wait(u64* at, u64 token) { WAIT("", "l"(token)); }
HELPER void barrier_wait_parity(u64* at, u32 parity) { WAIT(".parity", "r"(parity & 1)); }
HELPER void barrier_commit(u64* at) {
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" :: "r"(in_shared(at)) : "memory");
}

// Where nothing is given, `from` may be anything.
template <int BYTES> HELPER void copy_async(void* to, const void* from, u32 given) {
    asm volatile("cp.async.ca.shared::cta.global [%0], [%1], %2, %3;"
        :: "r"(in_shared(to)), "l"(in_global(from) & ~(u64)(BYTES - 1)), "n"(BYTES), "r"(given) : "memory");
}
// From a buffer to shared memory, in pieces of this many bytes.
template <int PIECE> HELPER void barrier_copy(u64* at, void* to, const void* from, u32 bytes) {
    for (u32 done = 0; done < bytes; done += PIECE) copy_async<PIECE>((u8*)to + done, (const u8*)from + done, PIECE);
    barrier_commit(at);
}
HELPER void barrier_copy_bulk(u64* at, void* to, const void* from, u32 bytes) {
    if (bytes > 0) asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :: "r"(in_shared(to)), "l"(in_global(from)), "r"(bytes), "r"(in_shared(at)) : "memory");
}

// The hardware's addition of f32 flushes subnormals. With addends this large, none can arise or matter.
template <int N> HELPER bool is_far_from_subnormal(vec<f32, N> addends) {
    bool is_far = true;
    for (f32 addend : addends.e) is_far &= fabsf(addend) >= 0x1p-100f;
    return is_far;
}
