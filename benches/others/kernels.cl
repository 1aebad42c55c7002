// The first ten of kernels.cube, in OpenCL C.
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void blend(global const uchar *a, global const uchar *b, global uchar *out, uint weight) {
    uint i = get_global_id(0);
    ushort w = weight;
    out[i] = (ushort)(a[i] * w + b[i] * (256 - w)) >> 8;
}

kernel void fir(global const short *x, global const short *taps, global short *out, uint count) {
    uint i = get_global_id(0);
    int sum = 0;
    for (uint k = 0; k < count; k++) sum += x[i + k] * taps[k];
    out[i] = convert_short_sat(sum >> 12);
}

kernel void mix64(global const ulong *x, global ulong *out, uint rounds) {
    uint i = get_global_id(0);
    ulong h = x[i];
    for (uint r = 0; r < rounds; r++) {
        h = (h ^ (h >> 30)) * 0xbf58476d1ce4e5b9ul;
        h = h ^ (h >> 27);
    }
    out[i] = h;
}

kernel void polynomial(global const double *x, global const double *terms, global double *out, uint count) {
    double v = x[get_global_id(0)], sum = 0.0;
    for (uint k = 0; k < count; k++) sum = fma(sum, v, terms[k]);
    out[get_global_id(0)] = sum;
}

kernel void shade(global const float4 *a, global const float4 *b, global float4 *out) {
    uint i = get_global_id(0);
    float4 colour = a[i];
    out[i] = colour * b[i] + colour;
}

kernel void median(global const float *x, global float *out) {
    float window[9];
    uint i = get_global_id(0);
    for (uint k = 0; k < 9; k++) window[k] = x[i + k];
    for (uint low = 0; low < 5; low++) {
        for (uint k = low + 1; k < 9; k++) {
            float a = window[low], b = window[k];
            window[low] = fmin(a, b);
            window[k] = fmax(a, b);
        }
    }
    out[i] = window[4];
}

kernel void permute(global const float *x, global float *out, uint channels, uint height, uint width) {
    uint i = get_global_id(0);
    uint channel = i % channels, column = i / channels % width, row = i / channels / width;
    out[i] = x[(channel * height + row) * width + column];
}

kernel void pool(global const float *x, global float *out, uint count) {
    uint i = get_global_id(0);
    float sum = 0.0f;
    for (uint k = 0; k < count; k++) sum += x[i * count + k];
    out[i] = sum;
}

kernel void sort(global const uint *x, global uint *out) {
    local uint keys[1024];
    uint u = get_local_id(0), own = x[get_global_id(0)];
    for (uint size = 2; size <= 1024; size <<= 1) {
        for (uint distance = size >> 1; distance > 0; distance >>= 1) {
            keys[u] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint other = keys[u ^ distance];
            barrier(CLK_LOCAL_MEM_FENCE);
            own = ((u & size) == 0) == ((u & distance) == 0) ? min(own, other) : max(own, other);
        }
    }
    out[get_global_id(0)] = own;
}

kernel void halves(global const half *x, global const half *y, global half *out, float gain) {
    uint i = get_global_id(0);
    vstore_half_rte(gain * vload_half(i, x) + vload_half(i, y), i, out);
}
