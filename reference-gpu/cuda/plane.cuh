// `mask` is the units that came along the same path, which __activemask() does not promise.
HELPER u32 lane() { u32 id; asm("mov.u32 %0, %%laneid;" : "=r"(id)); return id; }

template <class T> HELPER T shuffle(u32 mask, T value, u32 from) {
    u64 word = bits<raw<T>>(value);
    return bits<T>((raw<T>)(sizeof(T) == 8 ? __shfl_sync(mask, word, from) : __shfl_sync(mask, (u32)word, from)));
}

// Each round, every active unit of a block holds the block's total, so any of them can hand it over.
template <class T, class Combine> HELPER T plane_total(u32 mask, T value, Combine combine) {
#pragma unroll 1
    for (u32 size = 1; size < 32; size *= 2) {
        u32 others = mask & (((1u << size) - 1) << ((lane() ^ size) & ~(size - 1)));
        T other = shuffle(mask, value, others ? __ffs(others) - 1 : lane());
        if (others) value = combine(value, other);
    }
    return value;
}

// An inactive unit cannot hold a partial result, so each unit works out its own whole tree.
template <class T, class Combine> CALLED T plane_inclusive(u32 mask, T value, Combine combine) {
    T below[32];
    u32 filled = __brev(mask) >> (31 - lane());
#pragma unroll 1
    for (u32 back = 0; back < 32; back++) below[back] = shuffle(mask, value, filled >> back & 1 ? lane() - back : lane());
#pragma unroll 1
    for (u32 distance = 1; distance < 32; distance *= 2) {
#pragma unroll 1
        for (u32 to = 0; to < 32; to += 2 * distance) {
            if (!(filled >> (to + distance) & 1)) continue;
            below[to] = filled >> to & 1 ? combine(below[to + distance], below[to]) : below[to + distance];
            filled |= 1u << to;
        }
    }
    return below[0];
}

template <class T> HELPER T plane_previous(u32 mask, T value, T first) {
    u32 before = mask & ((1u << lane()) - 1);
    T previous = shuffle(mask, value, before ? 31 - __clz(before) : lane());
    return before ? previous : first;
}
