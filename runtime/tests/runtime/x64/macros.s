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
.L\name:
    note "fn \name"
.endm

.macro prolog
    push rbp
    mov rbp, rsp
    push rbx
    push r12
    note "frame rbx r12"
.endm

.macro epilog
    pop r12
    pop rbx
    pop rbp
    ret
.endm
