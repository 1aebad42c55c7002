// The interface as a C program sees it: the layout of a device, findings, and each refusal.
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "refcube.h"

// The first ten fields of `mcl_device_info`, on a 64-bit machine.
#define FIELD_AT(field, offset) static_assert(offsetof(refcube_device_info, field) == offset, #field)
FIELD_AT(id, 0);
FIELD_AT(name, 8);
FIELD_AT(vendor, 264);
FIELD_AT(type, 520);
FIELD_AT(status, 528);
FIELD_AT(mem_size, 536);
FIELD_AT(pes, 544);
FIELD_AT(ndims, 552);
FIELD_AT(wgsize, 560);
FIELD_AT(wisize, 568);
static_assert(sizeof(refcube_device_info) == 576, "nothing follows");

static void refused(refcube_error *error, uint32_t kind, const char *cause) {
    assert(error);
    if (error->kind != kind || !strstr(error->message, cause)) {
        fprintf(stderr, "expected \"%s\", got %u: %s\n", cause, error->kind, error->message);
        assert(false);
    }
    refcube_error_free(error);
}

static refcube_source text(const char *text) { return (refcube_source){.bytes = text, .size = strlen(text)}; }

static refcube_kernel *load(refcube_source source) {
    refcube_kernel *kernel;
    assert(!refcube_kernel_load(&source, &kernel));
    return kernel;
}

static refcube_launch four_units(const refcube_argument *arguments, size_t count) {
    return (refcube_launch){.cubes = {1, 1, 1}, .cube_dim = {4, 1, 1}, .arguments = arguments, .argument_count = count};
}

static refcube_outcome *run_once(refcube_source source, refcube_launch launch) {
    refcube_kernel *kernel = load(source);
    refcube_outcome *outcome;
    assert(!refcube_kernel_run(kernel, &launch, &outcome));
    refcube_kernel_free(kernel);
    return outcome;
}

static void devices(void) {
    refcube_device_info device;
    assert(!refcube_device_get(1, &device));
    assert(device.id == 1 && !strcmp(device.vendor, "refcube") && device.type == 2 && device.status == 1);
    assert(device.ndims == 3 && device.wgsize == 1024 && device.wisize[2] == 1024);
    refcube_device_release(&device);
    assert(!device.wisize);
    refcube_device_release(&device);
    refused(refcube_device_get(refcube_device_count(), &device), REFCUBE_UNSUPPORTED, "no device 2");
    refused(refcube_device_get(0, NULL), REFCUBE_INVALID, "`device` is NULL");
}

static void refused_source(refcube_source source, const char *cause) {
    refcube_kernel *kernel = (refcube_kernel *)&source;
    refused(refcube_kernel_load(&source, &kernel), REFCUBE_INVALID, cause);
    assert(!kernel);
}

static void wrong_sources(void) {
    refused_source((refcube_source){.bytes = "kernel k() { x }", .size = 16, .file = "my.cube"}, "my.cube:1");
    refused_source(text("kernel a() {} kernel b() {}"), "2 kernels");
    refused_source(text("\xff"), "not UTF-8");
    refused_source((refcube_source){.bytes = "kernel k() {}", .size = 13, .kernel = "other"}, "no kernel `other`");
    refused_source((refcube_source){.size = 1}, "`bytes` is NULL");
    refused_source((refcube_source){.bytes = "", .size = SIZE_MAX}, "cannot have a length");
    refused_source((refcube_source){.format = 3}, "no format 3");
    refused_source((refcube_source){.format = REFCUBE_JSON}, "not a stored refcube module");
    refused_source((refcube_source){.bytes = "\x7f", .size = 1, .format = REFCUBE_POSTCARD}, "format version 127");
    refcube_kernel *kernel;
    refused(refcube_kernel_load(NULL, &kernel), REFCUBE_INVALID, "`source` is NULL");
}

static void wrong_arguments(void) {
    refcube_kernel *kernel = load(text("kernel k(x: &[u32], out: &mut [u32], n: u32) {}"));
    uint32_t x[4] = {0}, out[4] = {0}, n = 0;
    const struct {
        size_t position;
        refcube_argument argument;
        const char *cause;
    } mistakes[] = {
        {0, {.type = "u32"}, "name is NULL"},
        {0, {.name = "x", .type = "float"}, "unknown type `float`"},
        {0, {.name = "x", .type = "f32", .input = x, .size = 16}, "holds `u32`, not `f32`"},
        {0, {.name = "x", .type = "u32", .size = 16}, "memory of `x` is NULL"},
        {0, {.name = "x", .type = "u32", .input = x, .size = 15}, "whole, aligned items"},
        {0, {.name = "x", .type = "u32", .input = x, .size = 16, .rank = 2}, "shape of `x` is NULL"},
        {0, {.name = "x", .type = "u32", .input = x, .output = x, .size = 16}, "both"},
        {0, {.name = "x", .type = "u32", .input = out + 1, .size = 8}, "`x` overlaps `out`"},
        {0, {.name = "y", .type = "u32"}, "no parameter `y`"},
        {1, {.name = "out", .type = "u32", .input = out, .size = 16}, "read-only"},
        {2, {.name = "n", .type = "u32", .input = x, .size = 8}, "not 8 bytes"},
    };
    refcube_outcome *outcome;
    for (size_t at = 0; at < sizeof mistakes / sizeof *mistakes; at++) {
        refcube_argument arguments[] = {
            {.name = "x", .type = "u32", .input = x, .size = sizeof x},
            {.name = "out", .type = "u32", .output = out, .size = sizeof out},
            {.name = "n", .type = "u32", .input = &n, .size = sizeof n},
        };
        arguments[mistakes[at].position] = mistakes[at].argument;
        refcube_launch launch = four_units(arguments, 3);
        refused(refcube_kernel_run(kernel, &launch, &outcome), REFCUBE_INVALID, mistakes[at].cause);
        assert(!outcome);
    }
    refused(refcube_kernel_run(kernel, &(refcube_launch){0}, &outcome), REFCUBE_INVALID, "units along X, not 0");
    refused(refcube_kernel_run(kernel, NULL, &outcome), REFCUBE_INVALID, "`launch` is NULL");
    refused(refcube_kernel_run(NULL, NULL, &outcome), REFCUBE_INVALID, "`kernel` is NULL");
    refcube_kernel_free(kernel);
}

static void in_place(void) {
    uint32_t x[] = {1, 2, 3, 4};
    const refcube_argument arguments[] = {
        {.name = "x", .type = "u32", .input = x, .size = sizeof x},
        {.name = "out", .type = "u32", .output = x, .size = sizeof x, .shape = (size_t[]){1, 4}, .rank = 2},
    };
    refcube_source source = text("kernel k(x: &[u32], out: &mut [u32]) {"
                                 "  out[UNIT_POS] = x[UNIT_POS] * shape(out, 1); printf(\"%u;\", out[UNIT_POS]); }");
    refcube_outcome *outcome = run_once(source, four_units(arguments, 2));
    assert(!refcube_outcome_finding(outcome, 0) && !strcmp(refcube_outcome_printed(outcome), "4;8;12;16;"));
    assert(x[0] == 4 && x[3] == 16);
    refcube_outcome_free(outcome);
}

static void findings(void) {
    uint32_t out[4] = {0};
    const refcube_argument argument = {.name = "out", .type = "u32", .output = out, .size = sizeof out};
    refcube_source source = text("kernel k(out: &mut [u32]) {\nout[UNIT_POS] = UNIT_POS;\nif out[3 - UNIT_POS] == 9 { return; } }");
    refcube_outcome *outcome = run_once(source, four_units(&argument, 1));
    const refcube_finding *race = refcube_outcome_finding(outcome, 0);
    assert(!strcmp(race->kind, "race") && race->is_error && race->line == 3 && race->related_line == 2);
    assert(race->count == 4 && !refcube_outcome_finding(outcome, 1));
    refcube_outcome_free(outcome);

    source.checks_only_bounds = true;
    outcome = run_once(source, four_units(&argument, 1));
    assert(!refcube_outcome_finding(outcome, 0));
    refcube_outcome_free(outcome);

    source = text("kernel k() { loop {} }");
    source.fuel = 100;
    outcome = run_once(source, four_units(NULL, 0));
    assert(strstr(refcube_outcome_finding(outcome, 0)->message, "fuel of 100 ops"));
    refcube_outcome_free(outcome);
}

int main(void) {
    devices();
    wrong_sources();
    wrong_arguments();
    in_place();
    findings();
    refcube_error_free(NULL);
    refcube_device_release(NULL);
    refcube_kernel_free(NULL);
    refcube_outcome_free(NULL);
}
