/* The C interface of refcube. Generated: run `UPDATE_HEADER=1 cargo test -p refcube-capi`. */

#ifndef REFCUBE_H
#define REFCUBE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The library itself failed.
#define REFCUBE_FAILED 1

// The input is wrong, or past a limit.
#define REFCUBE_INVALID 2

// The input is right, but the device is absent or lacks something.
#define REFCUBE_UNSUPPORTED 3

// The text of a `.cube` file.
#define REFCUBE_TEXT 0

// What `refcube emit --format json` writes.
#define REFCUBE_JSON 1

// What `refcube emit --format postcard` writes.
#define REFCUBE_POSTCARD 2

// A kernel that is ready to run, any number of times and from any thread. Free it with `refcube_kernel_free`.
typedef struct refcube_kernel refcube_kernel;

// What a launch found and printed. Free it with `refcube_outcome_free`.
typedef struct refcube_outcome refcube_outcome;

// A string that C reads and this library frees.
typedef const char *refcube_text;

// Why a call did nothing. A call that succeeds returns NULL. Free it with `refcube_error_free`.
typedef struct refcube_error {
  // `REFCUBE_INVALID`, `REFCUBE_UNSUPPORTED` or `REFCUBE_FAILED`.
  uint32_t kind;
  // The cause, with the source line where there is one.
  refcube_text message;
} refcube_error;

// A device, laid out as the Minos Compute Library's `mcl_device_info`.
typedef struct refcube_device_info {
  // From 0.
  uint64_t id;
  // For people.
  char name[256];
  // For people.
  char vendor[256];
  // CPU 2, GPU 4, FPGA 8.
  uint64_t type;
  // None 0, ready 1, allocated 2, error 3, full 4.
  uint64_t status;
  // The most bytes that a launch's buffers may take.
  uint64_t mem_size;
  // Compute units times `wgsize`.
  uint64_t pes;
  // The axes of a cube.
  uint64_t ndims;
  // The most units in a cube.
  uint64_t wgsize;
  // The most units along each of the `ndims` axes. The array is this struct's own until
  // `refcube_device_release`; never pass it to `free`.
  size_t *wisize;
} refcube_device_info;

// A module, and how to load a kernel of it. All but `bytes` and `size` may be left zero.
typedef struct refcube_source {
  // The module.
  const void *bytes;
  // Its length, without any zero byte at the end of a text.
  size_t size;
  // `REFCUBE_TEXT`, `REFCUBE_JSON` or `REFCUBE_POSTCARD`.
  uint32_t format;
  // What reports call a text; `kernel.cube` if NULL.
  const char *file;
  // Which kernel; the only one if NULL.
  const char *kernel;
  // The id of the device that runs it.
  uint64_t device;
  // The ops that each cube may run; 10^9 if 0.
  uint64_t fuel;
  // The most threads that one run uses; one for each core if 0.
  size_t threads;
  // Keeps only the checks that safety and termination need.
  bool checks_only_bounds;
} refcube_source;

// What one parameter is given. Set `input` or `output`.
//
// Two buffers may be the very same memory, for a kernel that works in place. Any other overlap with an
// `output` is refused.
typedef struct refcube_argument {
  // The parameter.
  const char *name;
  // The element type, such as `f32`. A type that C lacks may also go as the unsigned integer of its size.
  const char *type;
  // A scalar, or a buffer that the kernel only reads.
  const void *input;
  // A buffer that the kernel may write. It counts as written already, so give it values.
  void *output;
  // In bytes.
  size_t size;
  // The extent of each axis of a buffer, of which the last varies fastest.
  const size_t *shape;
  // The length of `shape`. If 0, there is one axis.
  size_t rank;
} refcube_argument;

// A grid and its arguments.
typedef struct refcube_launch {
  // The cubes along each axis.
  uint32_t cubes[3];
  // The units along each axis of a cube.
  uint32_t cube_dim[3];
  // The units in a plane; 32 if 0.
  uint32_t plane_dim;
  // One for each parameter, in any order.
  const struct refcube_argument *arguments;
  // The length of `arguments`.
  size_t argument_count;
} refcube_launch;

// One faulty place in the source, shown by its first occurrence.
typedef struct refcube_finding {
  // Such as `race` or `out-of-bounds`.
  refcube_text kind;
  // One line that says it.
  refcube_text message;
  // All of it, as on the command line.
  refcube_text report;
  // Else it is a warning.
  bool is_error;
  // From 1; 0 if unknown.
  uint32_t line;
  // From 1, in bytes.
  uint32_t column;
  // That of the other access of a race, or of the birth of an undefined value; else 0.
  uint32_t related_line;
  // How many times it happened, over all units.
  uint64_t count;
} refcube_finding;



#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Frees an error and its message. NULL is allowed.
void refcube_error_free(struct refcube_error *error);

// Device 0 is the interpreter, and device 1 the same with every shortcut off.
uint64_t refcube_device_count(void);

// Fills `device` in. If that succeeds, give it to `refcube_device_release` when done.
struct refcube_error *refcube_device_get(uint64_t id, struct refcube_device_info *device);

// Frees `wisize`, and sets it to NULL. NULL is allowed, and so is a second call.
//
// # Safety
// `wisize` is NULL, or is from `refcube_device_get` and was not released through a copy of the struct.
void refcube_device_release(struct refcube_device_info *device);

// Reads, verifies and prepares a kernel, which keeps nothing of `source`. On an error `*kernel` is NULL.
//
// # Safety
// Each pointer in `source` is NULL or as its comment says.
struct refcube_error *refcube_kernel_load(const struct refcube_source *source,
                                          struct refcube_kernel **kernel);

// NULL is allowed.
void refcube_kernel_free(struct refcube_kernel *kernel);

// Runs a kernel to its end, on the caller's buffers. Its faults are no error: they are in `*outcome`.
// On an error that is NULL.
//
// # Safety
// Each pointer in `launch` is NULL or as its comment says. During the call no other thread writes to what they
// point to, or reads an `output`.
struct refcube_error *refcube_kernel_run(const struct refcube_kernel *kernel,
                                         const struct refcube_launch *launch,
                                         struct refcube_outcome **outcome);

// The findings in the order of the source, or NULL past the last. Each lives as long as the outcome.
const struct refcube_finding *refcube_outcome_finding(const struct refcube_outcome *outcome,
                                                      size_t position);

// What `printf` wrote, up to any zero byte. It lives as long as the outcome.
const char *refcube_outcome_printed(const struct refcube_outcome *outcome);

// NULL is allowed.
void refcube_outcome_free(struct refcube_outcome *outcome);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* REFCUBE_H */
