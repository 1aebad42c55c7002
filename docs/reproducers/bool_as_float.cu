// nvcc -arch=sm_90 bool_as_float.cu && ./a.out
// The float whose bits are 1 is the least subnormal.
#include <cstdio>
#include <cstring>

__global__ void kernel(const unsigned char* x, double* out) {
    *out = __uint_as_float(x[threadIdx.x] != 0);

    // The rest is a plane's minimum. Without it, ptxas does not make the faulty rewrite.
    unsigned value = threadIdx.x, lane, mask = x[1];
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
#pragma unroll 1
    for (unsigned size = 1; size < 32; size *= 2) {
        unsigned others = mask & (((1u << size) - 1) << ((lane ^ size) & ~(size - 1)));
        unsigned other = __shfl_sync(mask, value, others ? __ffs(others) - 1 : lane);
        if (others) value = min(value, other);
    }
    out[1] = value == 0 ? 32 : __ffs(value) - 1;
}

int main() {
    double *out, found = 7, expected = 0x1p-149;
    unsigned char* x;
    cudaMalloc(&x, 2);
    cudaMemset(x, 1, 2);
    cudaMalloc(&out, 2 * sizeof found);
    kernel<<<1, 1>>>(x, out);
    cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
    printf("expected %g, found %g\n", expected, found);
    return memcmp(&found, &expected, sizeof found) != 0;
}
