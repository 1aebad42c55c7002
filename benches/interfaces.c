// The C side of benches/interfaces.rs: prints the least seconds of a prepared copy. Usage: from-c KERNEL CUBES UNITS
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "refcube.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char **words) {
    if (count != 4) return EXIT_FAILURE;
    uint32_t cubes = atoi(words[2]), units = atoi(words[3]);
    size_t length = (size_t)cubes * units, size = length * sizeof(float);
    float *x = malloc(size), *out = calloc(1, size);
    refcube_source source = {.bytes = words[1], .size = strlen(words[1]), .threads = 1};
    refcube_kernel *kernel;
    if (!x || !out || refcube_kernel_load(&source, &kernel)) return EXIT_FAILURE;
    for (size_t at = 0; at < length; at++) x[at] = at;

    refcube_argument arguments[] = {
        {.name = "x", .type = "f32", .input = x, .size = size},
        {.name = "out", .type = "f32", .output = out, .size = size},
    };
    refcube_launch launch = {
        .cubes = {cubes, 1, 1}, .cube_dim = {units, 1, 1}, .arguments = arguments, .argument_count = 2};
    double first = now(), best = INFINITY;
    for (int tries = 0; tries < 3 || now() - first < 0.2; tries++) {
        double start = now();
        refcube_outcome *outcome;
        if (refcube_kernel_run(kernel, &launch, &outcome)) return EXIT_FAILURE;
        refcube_outcome_free(outcome);
        best = fmin(best, now() - start);
    }
    printf("%.9f\n", best);
    return memcmp(x, out, size) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
