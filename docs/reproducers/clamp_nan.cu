// nvcc -arch=sm_90 clamp_nan.cu && ./a.out
// fminf and fmaxf drop a NaN, so the inner call gives 1.
#include <cmath>
#include <cstdio>

__global__ void kernel(float x, float* out) { *out = fmaxf(fminf(x, 1.0f), 0.0f); }

int main() {
    float *out, found = -1;
    cudaMalloc(&out, sizeof found);
    kernel<<<1, 1>>>(NAN, out);
    cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
    printf("expected 1, found %g\n", found);
    return found != 1;
}
