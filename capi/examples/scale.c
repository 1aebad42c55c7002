// Lists the devices, runs a kernel, and then runs it past the end of its buffers.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "refcube.h"

static const char SCALE[] = "kernel scale(x: &[f32], out: &mut [f32], gain: f32) {\n"
                            "    out[ABSOLUTE_POS] = gain * x[ABSOLUTE_POS];\n"
                            "}\n";

static void check(refcube_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        refcube_error_free(error);
        exit(EXIT_FAILURE);
    }
}

// Returns the number of findings.
static size_t run(const refcube_kernel *kernel, const refcube_launch *launch) {
    refcube_outcome *outcome;
    check(refcube_kernel_run(kernel, launch, &outcome));
    size_t count = 0;
    for (const refcube_finding *finding; (finding = refcube_outcome_finding(outcome, count)); count++) {
        puts(finding->report);
    }
    refcube_outcome_free(outcome);
    return count;
}

int main(void) {
    for (uint64_t id = 0; id < refcube_device_count(); id++) {
        refcube_device_info device;
        check(refcube_device_get(id, &device));
        printf("%" PRIu64 ": %s, up to %zu units along X\n", device.id, device.name, device.wisize[0]);
        refcube_device_release(&device);
    }

    refcube_kernel *kernel;
    check(refcube_kernel_load(&(refcube_source){.bytes = SCALE, .size = strlen(SCALE)}, &kernel));

    const float x[] = {1, 2, 3, 4}, gain = 0.5f;
    float out[4] = {0};
    const refcube_argument arguments[] = {
        {.name = "x", .type = "f32", .input = x, .size = sizeof x},
        {.name = "out", .type = "f32", .output = out, .size = sizeof out},
        {.name = "gain", .type = "f32", .input = &gain, .size = sizeof gain},
    };
    refcube_launch launch = {.cubes = {1, 1, 1}, .cube_dim = {4, 1, 1}, .arguments = arguments, .argument_count = 3};
    bool is_right = run(kernel, &launch) == 0 && memcmp(out, (float[]){0.5f, 1, 1.5f, 2}, sizeof out) == 0;
    printf("out = [%g, %g, %g, %g]\n", out[0], out[1], out[2], out[3]);

    // Both the load and the store are now out of bounds.
    launch.cube_dim[0] = 5;
    is_right &= run(kernel, &launch) == 2;

    refcube_kernel_free(kernel);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
