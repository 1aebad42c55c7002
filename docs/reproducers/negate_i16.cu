// nvcc -arch=sm_90 negate_i16.cu && ./a.out
// In PTX, neg.s16 of -32768 wraps to -32768, which is not above 0.
#include <cstdio>

__global__ void kernel(short x, int* out) {
    asm("{ .reg .s16 n; .reg .pred p; neg.s16 n, %1; setp.gt.s16 p, n, 0; selp.s32 %0, 1, 0, p; }" : "=r"(*out) : "h"(x));
}

int main() {
    int *out, found = -1;
    cudaMalloc(&out, sizeof found);
    kernel<<<1, 1>>>(-32768, out);
    cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
    printf("expected 0, found %d\n", found);
    return found != 0;
}
