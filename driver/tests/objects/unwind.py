# Steps gdb through compiled code and the runtime's trampolines. At each instruction the backtrace
# must reach C's `main`. In compiled code, the caller's frame must also have the return address and
# the callee-saved registers that the function was entered with. Only while a trampoline loads the
# registers of a frame that has caught an exception may it say that it has no caller.
#
# The test puts these before it: `target`, `c_main`, and the start and length of each function and
# funclet in `compiled`, by name, and in `trampolines`.

import gdb

KEPT = {
    "x64": ["rbx", "rbp", "r12", "r13", "r14", "r15"],
    "arm64": [f"x{n}" for n in range(19, 30)] + [f"v{n}" for n in range(8, 16)],
    "riscv64": ["fp"] + [f"s{n}" for n in range(1, 12)] + [f"fs{n}" for n in range(12)],
}[target]
RETURN_ADDRESS = {"x64": "*(long *)$rsp", "arm64": "$x30", "riscv64": "$ra"}[target]
CALLS = ("call", "bl\t", "blr", "jal")


def kept(frame):
    def bits(name):
        value = frame.read_register(name)
        if name[0] == "v":
            return int(value["d"]["u"][0])
        return repr(float(value["double"])) if name.startswith("fs") else int(value)

    return {name: bits(name) for name in KEPT}


def frames():
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


def holding(pc, ranges):
    return next((start for start, length in ranges if start <= pc < start + length), None)


names = {start: name for name, (start, _) in compiled.items()}
ranges = list(compiled.values()) + trampolines
entered, seen, between_frames, faults = {}, set(), set(), []


def check(pc):
    backtrace = list(frames())
    start = holding(pc, compiled.values())
    if start is None and backtrace[0].unwind_stop_reason() == gdb.FRAME_UNWIND_OUTERMOST:
        between_frames.add(pc)
    elif not any(0 < frame.pc() - c_main < 64 for frame in backtrace):
        faults.append(gdb.execute("x/i $pc", to_string=True) + gdb.execute("bt", to_string=True))
    if start is None:
        return
    if pc == start:
        entered[start] = {"pc": int(gdb.parse_and_eval(RETURN_ADDRESS)), **kept(backtrace[0])}
    found = {"pc": backtrace[1].pc(), **kept(backtrace[1])} if len(backtrace) > 1 else {}
    wrong = [name for name, value in entered[start].items() if found.get(name) != value]
    if wrong:
        faults.append(f"{names[start]}+{pc - start:#x}: the caller has a wrong {', '.join(wrong)}")
    if pc == start and names[start] == "called_back":
        ours = [frame.name() for frame in backtrace if frame.name() in compiled]
        print("backtrace:", *ours)


for start, _ in ranges:
    gdb.Breakpoint(f"*{start}", internal=True)
gdb.execute("set suppress-cli-notifications on")
gdb.execute("set breakpoint always-inserted on")
gdb.execute("continue")
while gdb.selected_inferior().pid:
    frame = gdb.newest_frame()
    pc = frame.pc()
    if holding(pc, ranges) is None:
        gdb.execute("continue")
        continue
    if pc not in seen or pc in names:
        check(pc)
    instruction = frame.architecture().disassemble(pc)[0]
    if pc not in seen and instruction["asm"].startswith(CALLS):
        gdb.Breakpoint(f"*{pc + instruction['length']}", internal=True)
    seen.add(pc)
    gdb.execute("stepi", to_string=True)

faults += [f"{name} never ran" for start, name in names.items() if start not in entered]
if sum(start in seen for start, _ in trampolines) < 4:
    faults.append("the trampolines were not found")
if between_frames and max(between_frames) - min(between_frames) > 512:
    faults.append("more than the resumption has no caller")
print(*faults[:20], sep="\n")
print(f"{len(seen)} instructions, {len(faults) or 'no'} faults")
