.macro routine index
    call [rip + {routines} + 8*\index]
.endm

.macro mark_both_fields node
    .irp offset, 0, 8
    lea ecx, [\node + \offset]
    shr ecx, {card_shift}
    add rcx, [r15 + {cards}]
    mov byte ptr [rcx], 1
    .endr
.endm

# make(depth) -> ref: a complete binary tree.
function make
    prolog
    cmp rsp, [r15 + {stack_limit}]
    jb 5f
    note "["
    xor r12d, r12d
    xor esi, esi
    test rdi, rdi
    jz 2f
    lea rbx, [rdi - 1]
    mov rdi, rbx
    call .Lmake
    note "call rax", "+ rax ref"
    mov r12, rax
    note "- rax ref", "+ r12 ref"
    mov rdi, rbx
    call .Lmake
    note "call rax", "+ rax ref"
    mov rsi, rax
    note "- rax ref", "+ rsi ref"
2:  mov rax, [r15 + {cursor}]
    note "]"
    lea rcx, [rax + 24]
    cmp rcx, [r15 + {limit}]
    ja 4f
    mov [r15 + {cursor}], rcx
    mov qword ptr [rax - 8], {node}
3:  mov [rax], r12
    mov [rax + 8], rsi
    mark_both_fields rax
    epilog
4:  mov r11d, {node}
    routine {allocate}
    note "call rax", "+ rax ref"
    jmp 3b
5:  routine {stack_overflow}
    note "call", "- rax ref", "- rsi ref", "- r12 ref"
    note "end"

# count(tree) -> the number of nodes.
function count
    prolog
    note "[", "+ rdi ref"
    mov ebx, 1
    mov r12, [rdi + 8]
    note "+ r12 ref"
    mov rdi, [rdi]
    test rdi, rdi
    jz 2f
    call .Lcount
    note "call", "- rdi ref"
    add rbx, rax
    mov rdi, r12
    note "+ rdi ref", "- r12 ref"
    call .Lcount
    note "call", "- rdi ref"
    add rbx, rax
2:  mov rax, rbx
    note "]"
    epilog
    note "end"

# trees(depth, times, long-lived depth) -> the nodes of one long-lived tree and many brief ones.
function trees
    push rbp
    mov rbp, rsp
    push rbx; push r12; push r13; push r14
    note "frame rbx r12 r13 r14", "["
    mov r13, rdi
    mov r14, rsi
    xor r12d, r12d
    mov rdi, rdx
    call .Lmake
    note "call rax", "+ rax ref"
    mov rbx, rax
    note "- rax ref", "+ rbx ref"
2:  mov rdi, r13
    call .Lmake
    note "call rax", "+ rax ref"
    mov rdi, rax
    note "- rax ref", "+ rdi ref"
    call .Lcount
    note "call", "- rdi ref"
    add r12, rax
    cmp dword ptr [r15 + {poll_flag}], 0
    je 3f
    routine {poll}
    note "call"
3:  dec r14
    jnz 2b
    mov rdi, rbx
    note "+ rdi ref"
    call .Lcount
    note "call", "- rdi ref", "- rbx ref"
    add rax, r12
    note "]"
    pop r14; pop r13
    epilog
    note "end"

# interior(length, offset, garbage depth): keeps a byte array alive by nothing but a byref at that
# offset, through minor and major collections. Returns the length that it then finds there.
function interior
    prolog
    push rdx
    push rdx
    mov r12, rsi
    mov r10, rdi
    mov r11d, {bytes}
    routine {allocate_tail}
    note "call rax", "+ rax ref"
    lea rbx, [rax + r12]
    note "- rax ref", "+ rbx byref"
    mov r11d, {empty}
    routine {allocate}
    note "call"
    mov edi, 3
    mov rsi, [rsp]
    xor edx, edx
    call .Ltrees
    note "call"
    routine {collect}
    note "call"
    sub rbx, r12
    mov rax, [rbx]
    add rsp, 16
    epilog
    note "end"

# outside(word): holds a byref over a collection, and returns how far it moved.
function outside
    prolog
    mov rbx, rdi
    mov r12, rdi
    note "+ rbx byref"
    routine {collect}
    note "call"
    mov rax, rbx
    sub rax, r12
    epilog
    note "end"

# empty(): holds an object of no size as a byref in a register and as a tagged word in the frame.
# Returns the difference between them.
function empty
    prolog
    mov r11d, {empty}
    routine {allocate}
    note "call rax", "+ rax ref"
    mov rbx, rax
    inc rax
    push rax
    push rax
    note "- rax ref", "+ rbx byref", "+ -24 tagged"
    routine {collect}
    note "call"
    pop rax
    pop rax
    sub rax, rbx
    epilog
    note "end"

# graft(garbage trees): makes a leaf old, gives it two young subtrees, and counts it after garbage.
function graft
    prolog
    mov r12, rdi
    xor edi, edi
    call .Lmake
    note "call rax", "+ rax ref"
    mov rbx, rax
    note "- rax ref", "+ rbx ref"
    routine {collect}
    note "call"
    mov edi, 2
    call .Lmake
    note "call rax", "+ rax ref"
    mov [rbx], rax
    mov [rbx + 8], rax
    note "- rax ref"
    mark_both_fields rbx
    mov edi, 3
    mov rsi, r12
    xor edx, edx
    call .Ltrees
    note "call"
    mov rdi, rbx
    call .Lcount
    note "call", "- rbx ref"
    epilog
    note "end"

# round_trip(): passes a tree through Rust to `pair`, and counts the result and the original.
function round_trip
    prolog
    mov edi, 2
    call .Lmake
    note "call rax", "+ rax ref"
    mov rbx, rax
    note "- rax ref", "+ rbx ref"
    lea rdi, [rip + .Lpair]
    mov rsi, rax
    routine {call_back}
    note "call rax", "+ rax ref"
    mov rdi, rax
    note "- rax ref"
    call .Lcount
    note "call"
    mov r12, rax
    mov rdi, rbx
    call .Lcount
    note "call", "- rbx ref"
    add rax, r12
    epilog
    note "end"

# pair(tree) -> ref: a node with that tree on both sides.
function pair
    prolog
    mov rbx, rdi
    note "+ rbx ref"
    routine {collect}
    note "call"
    mov r11d, {node}
    routine {allocate}
    note "call rax", "+ rax ref"
    mov [rax], rbx
    mov [rax + 8], rbx
    mark_both_fields rax
    epilog
    note "end"

# hooked(hook, out): calls the hook with its own address in rdi, rax and r11, a tree in rsi and ones
# in xmm0. Then it stores xmm0, rdi, rax and r11 at `out`, and counts the tree.
function hooked
    prolog
    mov rbx, rdi
    mov r12, rsi
    mov edi, 2
    call .Lmake
    note "call rax", "+ rax ref"
    mov rsi, rax
    note "- rax ref", "+ rsi ref"
    pcmpeqd xmm0, xmm0
    lea rdi, [rip + .Lhooked]
    mov rax, rdi
    mov r11, rdi
    call rbx
    note "call"
    movups [r12], xmm0
    mov [r12 + 16], rdi
    mov [r12 + 24], rax
    mov [r12 + 32], r11
    mov rdi, rsi
    call .Lcount
    note "call", "- rsi ref"
    epilog
    note "end"

# relay(a, b, address): calls the address with the other arguments. Returns r8, which was 5.
function relay
    prolog
    mov r8d, 5
    call rdx
    note "call"
    mov rax, r8
    epilog
    note "end"

function spin
    note "["
2:  jmp 2b
    note "]", "end"

function read
    mov rax, [rdi]
    ret
    note "end"

function divide
    xor edx, edx
    div rdi
    ret
    note "end"

function illegal
    ud2
    note "end"

.purgem routine
