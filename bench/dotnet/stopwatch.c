// Stands between the runtime and RyuJIT, whose path is RYUJIT, and logs each method to the file RYUJIT_LOG.
// The columns, the name and the time are those of ROOTWISE_LOG, but the last column is the code's address.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// Both sides of the interface are C++ objects. These are the slots that are used, as .NET 10 numbers them.
typedef struct { void **methods; } Object;
enum { COMPILE = 0 };
enum { CLASS_OF = 0x0e, PRINT_CLASS_NAME = 0x29, PRINT_METHOD_NAME = 0x79, ALLOCATE_CODE = 0xa0 };

typedef struct { void *method, *scope, *cil; uint32_t cil_bytes; } MethodInfo;
typedef struct { uint32_t code_bytes, cold_code_bytes, data_bytes; } Request;
typedef size_t Print(Object *, void *handle, char *buffer, size_t room, size_t *needed);

static uint32_t (*real_compile)(Object *, Object *, MethodInfo *, uint32_t, void **, uint32_t *);
static void (*real_allocate)(Object *, Request *);
static FILE *log_file;

// A question may make the runtime run managed code, whose compilation is not to be counted twice.
static _Thread_local int64_t logged_ns;
static _Thread_local uint32_t data_bytes;

static void fail(const char *what) {
    perror(what);
    exit(2);
}

static int64_t unlogged_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec - logged_ns;
}

// Puts `hook` in a slot of a table of methods, and keeps in `real` what was there. Racing threads agree.
static void intercept(void **slot, void *hook, void *real) {
    void *found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (found == hook) return;
    if (mprotect((void *)((uintptr_t)slot & -getpagesize()), 1, PROT_READ | PROT_WRITE)) fail("mprotect");
    *(void **)real = found;
    __atomic_store_n(slot, hook, __ATOMIC_RELEASE);
}

// Only this request tells how much read-only data a method has.
static void allocate(Object *runtime, Request *request) {
    data_bytes = request->data_bytes;
    real_allocate(runtime, request);
}

static uint32_t compile(Object *jit, Object *runtime, MethodInfo *info, uint32_t flags, void **entry, uint32_t *bytes) {
    intercept(&runtime->methods[ALLOCATE_CODE], allocate, &real_allocate);
    char class_name[4096], name[4096];
    void *class = ((void *(*)(Object *, void *))runtime->methods[CLASS_OF])(runtime, info->method);
    ((Print *)runtime->methods[PRINT_CLASS_NAME])(runtime, class, class_name, sizeof class_name, NULL);
    ((Print *)runtime->methods[PRINT_METHOD_NAME])(runtime, info->method, name, sizeof name, NULL);

    uint32_t outer_data_bytes = data_bytes;
    int64_t start = unlogged_ns();
    uint32_t status = real_compile(jit, runtime, info, flags, entry, bytes);
    int64_t ns = unlogged_ns() - start;
    logged_ns += ns;
    if (status == 0)
        fprintf(log_file, "compiled\t%s:%s\t%u\t%u\t%ld\t%p\n", class_name, name, info->cil_bytes,
                *bytes + data_bytes, ns / 1000, *entry);
    data_bytes = outer_data_bytes;
    return status;
}

static void *exported(const char *name) {
    void *library = dlopen(RYUJIT, RTLD_LAZY);
    if (!library) fail(dlerror());
    return dlsym(library, name);
}

void jitStartup(void *host) {
    log_file = fopen(getenv("RYUJIT_LOG"), "w");
    if (!log_file) fail("RYUJIT_LOG");
    setlinebuf(log_file);
    ((void (*)(void *))exported("jitStartup"))(host);
}

Object *getJit(void) {
    Object *jit = ((Object *(*)(void))exported("getJit"))();
    intercept(&jit->methods[COMPILE], compile, &real_compile);
    return jit;
}
