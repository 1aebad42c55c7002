// nvcc -arch=sm_90 abs_i32.cu && ./a.out
// All of the arithmetic is unsigned, so the magnitude of the least int is 0x80000000, which is negative as an int.
#include <climits>
#include <cstdio>

__global__ void kernel(int x, int* out) {
    int magnitude = (int)(x < 0 ? 0u - (unsigned)x : (unsigned)x);
    *out = magnitude < 0 ? x : 7;
}

int main() {
    int *out, found = -1;
    cudaMalloc(&out, sizeof found);
    kernel<<<1, 1>>>(INT_MIN, out);
    cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
    printf("expected %d, found %d\n", INT_MIN, found);
    return found != INT_MIN;
}
