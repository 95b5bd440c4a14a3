// x64/trampolines.s says what each function does.

.balign 4
function shuffle
    mov x9, x0; mov x0, x5; mov x5, x9
    mov x9, x1; mov x1, x4; mov x4, x9
    mov x9, x2; mov x2, x3; mov x3, x9
    fmov d16, d0; fmov d0, d7; fmov d7, d16
    add sp, sp, 16
    ret
    note "end"

function environment
    mov x0, x28
    mov x1, sp
    and x1, x1, 15
    ret
    note "end"

.macro each_register op
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,19,20,21,22,23,24,25,26,27,28,29
    \op x\n, [x16, 8*\n]
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \op q\n, [x16, 256 + 16*\n]
    .endr
.endm

.macro each_saved op
    .irp n, 8,9,10,11,12,13,14,15
    \op d\n, [sp, 8*\n]
    .endr
    .irp n, 19,20,21,22,23,24,25,26,27,28,29,30
    \op x\n, [sp, 8*\n]
    .endr
.endm

function with_registers
    sub sp, sp, 256
    each_saved str
    mov x9, 77
    stp x9, x1, [sp]
    mov x17, x0
    mov x16, x1
    each_register ldr
    blr x17
    ldr x16, [sp, 8]
    each_register str
    each_saved ldr
    add sp, sp, 256
    ret
    note "end"

function wreck
    .irp n, 19,20,21,22,23,24,25,26,27,28,29
    mov x\n, {junk}
    .endr
    .irp n, 8,9,10,11,12,13,14,15
    fmov d\n, x19
    .endr
    blr x0
    udf 0
    note "end"

function load
    ldr x0, [x0]
    ret
    note "end"

function halt
    brk 1
    note "end"

function undefined
    udf 0
    note "end"

function hold
    prolog
    mov x19, x1
    note "+ x19 ref"
    bl .Lpass
    note "call"
    add x0, x0, x19
    epilog
    note "end"

function pass
    stp x29, x30, [sp, -16]!
    mov x29, sp
    note "frame"
    bl .Lsave
    note "call"
    ldp x29, x30, [sp], 16
    ret
    note "end"

function save
    prolog
    mov x19, {junk}
    blr x0
    note "call"
    epilog
    note "end"

function linger
    prolog
    note "+ x1 ref"
    mov w2, 1
    str w2, [x0]
2:  ldr w2, [x0, 4]
    cbz w2, 2b
    note "["
3:  ldr w2, [x0, 4]
    tbz w2, 1, 3b
    note "]"
    mov x0, x1
    epilog
    note "end"
