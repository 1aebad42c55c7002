// nvcc -arch=sm_90 select_negative_zero.cu && ./a.out
// A selection keeps the sign of a zero.
#include <cstdio>
#include <cstring>

__global__ void kernel(int x, float* out) { *out = x != 0 ? -0.0f : -1.0f; }

int main() {
    float *out, found = 7, expected = -0.0f;
    cudaMalloc(&out, sizeof found);
    kernel<<<1, 1>>>(1, out);
    cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
    printf("expected %g, found %g\n", expected, found);
    return memcmp(&found, &expected, sizeof found) != 0;
}
