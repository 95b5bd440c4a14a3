// Names the frames that the unwinder finds, of those that it is told about.

#include <stdio.h>
#include <unwind.h>

int main(int, char **);

static void *functions[3];
static const char *names[] = {"inner", "outer", "main"};

static _Unwind_Reason_Code name_frame(struct _Unwind_Context *frame, void *unused) {
    void *start = (void *)_Unwind_GetRegionStart(frame);
    for (int i = 0; i < 3; i++)
        if (start == functions[i]) printf("%s ", names[i]);
    if (start != (void *)main) return _URC_NO_REASON;
    puts("C");
    return _URC_END_OF_STACK;
}

void trace(void *inner, void *outer, void *compiled_main) {
    functions[0] = inner, functions[1] = outer, functions[2] = compiled_main;
    _Unwind_Backtrace(name_frame, NULL);
}
