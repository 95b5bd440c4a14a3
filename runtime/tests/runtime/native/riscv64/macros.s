.option arch, +d

.macro prolog
    addi sp, sp, -32
    sd ra, 24(sp); sd s0, 16(sp); sd s1, 8(sp); sd s2, 0(sp)
    addi s0, sp, 32
    note "frame x9 x18"
.endm

.macro epilog
    ld ra, 24(sp); ld s0, 16(sp); ld s1, 8(sp); ld s2, 0(sp)
    addi sp, sp, 32
    ret
.endm
