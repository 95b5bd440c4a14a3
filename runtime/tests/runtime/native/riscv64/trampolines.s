# x64/trampolines.s says what each function does.

.balign 2
function shuffle
    mv t0, a0; mv a0, a5; mv a5, t0
    mv t0, a1; mv a1, a4; mv a4, t0
    mv t0, a2; mv a2, a3; mv a3, t0
    ld a7, 0(sp)
    fmv.d ft0, fa0; fmv.d fa0, fa7; fmv.d fa7, ft0
    addi sp, sp, 16
    ret
    note "end"

function environment
    mv a0, s11
    andi a1, sp, 15
    ret
    note "end"

.macro each_register op
    .irp n, 5,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,29,30,31
    \op x\n, 8*\n(t1)
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    f\op f\n, 256 + 8*\n(t1)
    .endr
.endm

.macro each_saved op
    \op ra, 16(sp)
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11
    \op s\n, 32 + 8*\n(sp)
    f\op fs\n, 128 + 8*\n(sp)
    .endr
.endm

function with_registers
    addi sp, sp, -224
    each_saved sd
    li t0, 77
    sd t0, 0(sp)
    sd a1, 8(sp)
    mv t3, a0
    mv t1, a1
    each_register ld
    jalr t3
    ld t1, 8(sp)
    each_register sd
    each_saved ld
    addi sp, sp, 224
    ret
    note "end"

function wreck
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11
    li s\n, {junk}
    fmv.d.x fs\n, s0
    .endr
    jalr a0
    unimp
    note "end"

function load
    ld a0, 0(a0)
    ret
    note "end"

function halt
    ebreak
    note "end"

function undefined
    unimp
    note "end"

function hold
    prolog
    mv s1, a1
    note "+ x9 ref"
    call .Lpass
    note "call"
    add a0, a0, s1
    epilog
    note "end"

function pass
    addi sp, sp, -16
    sd ra, 8(sp); sd s0, 0(sp)
    addi s0, sp, 16
    note "frame"
    call .Lsave
    note "call"
    ld ra, 8(sp); ld s0, 0(sp)
    addi sp, sp, 16
    ret
    note "end"

function save
    prolog
    li s1, {junk}
    jalr a0
    note "call"
    epilog
    note "end"

function linger
    prolog
    note "+ x11 ref"
    li a2, 1
    sw a2, 0(a0)
2:  lw a3, 4(a0)
    beqz a3, 2b
    note "["
3:  lw a3, 4(a0)
    beq a3, a2, 3b
    note "]"
    mv a0, a1
    epilog
    note "end"
