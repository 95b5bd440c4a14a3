.macro note texts:vararg
    .irp text, \texts
9990:   .pushsection .rodata
9991:   .asciz "\text"
        .popsection
        .pushsection .data.notes, "aw"
        .quad 9990b, 9991b
        .popsection
    .endr
.endm

.macro function name
    .balign 16
.L\name:
    note "fn \name"
.endm
