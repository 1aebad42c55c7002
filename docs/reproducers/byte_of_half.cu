// nvcc -arch=sm_90 byte_of_half.cu && ./a.out
// 461 + 461 in f16 has the bits 0x6334, whose low byte is 0x34.
#include <cstdio>
#include <cstring>

struct Byte { unsigned char bits; };

__device__ __noinline__ void keep(Byte byte, unsigned* out) { *out = byte.bits; }

__global__ void kernel(unsigned short x, unsigned* out) {
    unsigned short sum;
    asm("add.rn.f16 %0, %1, %1;" : "=h"(sum) : "h"(x));
    keep(Byte{(unsigned char)sum}, out);
}

int main() {
    unsigned *out, found = 7, expected = 0x34;
    cudaMalloc(&out, sizeof found);
    kernel<<<1, 1>>>(0x5f34, out);
    cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
    printf("expected %#x, found %#x\n", expected, found);
    return memcmp(&found, &expected, sizeof found) != 0;
}
