.macro prolog
    stp x29, x30, [sp, -16]!
    mov x29, sp
    stp x20, x19, [sp, -16]!
    note "frame x19 x20"
.endm

.macro epilog
    ldp x20, x19, [sp], 16
    ldp x29, x30, [sp], 16
    ret
.endm
