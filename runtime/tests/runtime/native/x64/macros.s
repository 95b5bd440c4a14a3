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
