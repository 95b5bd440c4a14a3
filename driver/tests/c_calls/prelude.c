// What the generated callers and callees share. Types have their names in the IR.

#include <stdint.h>

typedef int8_t i8;
typedef uint8_t u8;
typedef int16_t i16;
typedef uint16_t u16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;
typedef void *ref, *byref;
typedef uint64_t tagged;
typedef i32 v128 __attribute__((vector_size(16)));

// Value n is made from given[n] on one side of a call, and recorded in seen[n] on the other.
volatile uint64_t given[128], seen[128];

// The same for structs, by offset.
_Alignas(16) u8 given_bytes[1 << 16], seen_bytes[1 << 16];

#define GIVEN(Type, at) ({ Type it; __builtin_memcpy(&it, given_bytes + at, sizeof it); it; })
#define SEE(at, value) __builtin_memcpy(seen_bytes + at, &value, sizeof value)

#define BITCAST(From, To, value) ((union { From from; To to; }){value}.to)

#define make_i32(n) ((i32)given[n])
#define make_i64(n) ((i64)given[n])
#define make_f32(n) BITCAST(uint32_t, f32, given[n])
#define make_f64(n) BITCAST(uint64_t, f64, given[n])
#define make_ref(n) ((ref)given[n])

// Each widens its value, which shows what was in the register's upper half if that matters.
#define record_i32(n, value) (seen[n] = (i64)(value) + (uint32_t)(value))
#define record_i64(n, value) (seen[n] = (value))
#define record_f32(n, value) record_f64(n, value)
#define record_f64(n, value) (seen[n] = BITCAST(f64, uint64_t, value))
#define record_ref(n, value) (seen[n] = (uint64_t)(value))

// A 64-bit value travels where a 32-bit one would, so it can stand for one with a chosen upper half.
#ifdef __riscv
#define make_wide_i32(n) ((i64)make_i32(n))
#define make_wide_f32(n) BITCAST(uint64_t, f64, given[n] | 0xffffffff00000000)
#else
#define make_wide_i32 make_i64
#define make_wide_f32 make_f64
#endif

// Overwrites every register that a C function may.
__attribute__((visibility("hidden"))) void wreck(void);
__asm__(
    ".pushsection .text; .balign 4; .globl wreck; .hidden wreck; wreck:\n"
#if defined __x86_64__
    ".irp r, ax,cx,dx,si,di,8,9,10,11; mov $0xbad, %r\\r; .endr\n"
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movq %rax, %xmm\\n; .endr\n"
#elif defined __aarch64__
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18; mov x\\n, 0xbad; .endr\n"
    ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31; fmov d\\n, x0; .endr\n"
#elif defined __riscv
    ".irp r, a0,a1,a2,a3,a4,a5,a6,a7,t0,t1,t2,t3,t4,t5,t6; li \\r, 0xbad; .endr\n"
    ".irp r, a0,a1,a2,a3,a4,a5,a6,a7,t0,t1,t2,t3,t4,t5,t6,t7,t8,t9,t10,t11; fmv.d.x f\\r, a0; .endr\n"
#endif
    "ret; .popsection");

static volatile uintptr_t stack_pointers;

// Notes the stack pointer at the call of the function that it is in.
#define DISTURB() (stack_pointers |= (uintptr_t)__builtin_dwarf_cfa(), wreck())


void disturb(void) { DISTURB(); }

#define SIXTEEN(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15)
#define NUMBER(n) 0x0101010101010101 * (n + 1),
#define HOLD(n) i64 i##n = integers[n]; f64 f##n = floats[n];
#define CHECK(n) if (i##n != integers[n] || f##n != floats[n]) return "a callee-saved register changed";

static volatile i64 integers[] = {SIXTEEN(NUMBER)};
static volatile f64 floats[] = {SIXTEEN(NUMBER)};

// Runs caller(callee) with more values live than there are callee-saved registers, and says what
// rule was broken, if any.
const char *supervise(void (*caller)(void *), void *callee) {
    stack_pointers = 0;
    SIXTEEN(HOLD)
    caller(callee);
    SIXTEEN(CHECK)
    return stack_pointers % 16 ? "the stack was misaligned at a call" : "";
}
