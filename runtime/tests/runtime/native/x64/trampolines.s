# Takes seven integers, nine floats and an integer, and pops those on the stack. Returns the first
# six integers in reverse, the other two, and eight floats with the first and last swapped.
function shuffle
    mov rax, r9
    mov r9, [rsp + 8]
    mov r10, [rsp + 24]
    xchg rdx, r8
    xchg rsi, r8
    xchg rdi, r8
    movaps xmm8, xmm0
    movaps xmm0, xmm7
    movaps xmm7, xmm8
    ret 32
    note "end"

# Returns the context, and the stack pointer before the call modulo 16.
function environment
    mov rax, r15
    lea rdx, [rsp + 8]
    and edx, 15
    ret
    note "end"

# with_registers(callee, words): calls with 77 on the stack and the registers loaded from `words`,
# general and then float. Stores them back afterwards.
function with_registers
    push rbp; push rbx; push r12; push r13; push r14; push r15
    push rsi
    push rdi
    push 77
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movups xmm\n, [rsi + 128 + 16*\n]
    .endr
    .irp n, 8,9,10,11,12,13,14,15
    mov r\n, [rsi + 8*\n]
    .endr
    mov rax, [rsi]; mov rcx, [rsi + 8]; mov rdx, [rsi + 16]; mov rbx, [rsi + 24]
    mov rbp, [rsi + 40]; mov rdi, [rsi + 56]; mov rsi, [rsi + 48]
    call [rsp + 8]
    xchg rsi, [rsp + 16]
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movups [rsi + 128 + 16*\n], xmm\n
    .endr
    .irp n, 8,9,10,11,12,13,14,15
    mov [rsi + 8*\n], r\n
    .endr
    mov [rsi], rax; mov [rsi + 8], rcx; mov [rsi + 16], rdx; mov [rsi + 24], rbx
    mov [rsi + 40], rbp; mov [rsi + 56], rdi
    add rsp, 16
    pop [rsi + 48]
    pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp
    ret
    note "end"

# Calls the native in rdi on a misaligned stack.
function misaligned
    call rdi
    ret
    note "end"

# wreck(callee): overwrites every callee-saved register, and calls what must not return.
function wreck
    .irp reg, rbx,rbp,r12,r13,r14,r15
    mov \reg, {junk}
    .endr
    call rdi
    ud2
    note "end"

# load(address).
function load
    mov rax, [rdi]
    ret
    note "end"

# What follows a call that never returns.
function halt
    ud2
    note "end"

function undefined
    .byte 0x06
    note "end"

function breakpoint
    int3
    ret
    note "end"

# hold(native, root, depth): keeps the root in rbx over a call that leaves rbx alone and then one
# that saves it. Returns it plus the native's result.
function hold
    prolog
    mov rbx, rsi
    note "+ rbx ref"
    call .Lpass
    note "call"
    add rax, rbx
    epilog
    note "end"

function pass
    push rbp
    mov rbp, rsp
    note "frame"
    call .Lsave
    note "call"
    pop rbp
    ret
    note "end"

function save
    prolog
    mov ebx, {junk}
    call rdi
    note "call"
    epilog
    note "end"

# linger(gate, root): sets the gate's first half, spins in a no-GC region until its second is 1, and
# then interruptibly until that is 2. Returns the root, which it keeps in a scratch register.
function linger
    prolog
    note "+ rsi ref"
    mov dword ptr [rdi], 1
2:  cmp dword ptr [rdi + 4], 1
    jb 2b
    note "["
3:  cmp dword ptr [rdi + 4], 2
    jb 3b
    note "]"
    mov rax, rsi
    epilog
    note "end"
