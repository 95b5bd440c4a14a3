// loader ARGUMENT LIBRARY...: runs each library's program, and then again on a new thread. An
// argument of `-` stands for none.

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int (*entry)(int, char **);
static int status;

static void *run(void *arguments) {
    char **argv = arguments;
    status |= entry(argv[1][0] == '-' ? 1 : 2, argv);
    return NULL;
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc && !status; i++) {
        void *library = dlopen(argv[i], getenv("GLOBAL") ? RTLD_LAZY | RTLD_GLOBAL : RTLD_LAZY);
        if (!library) return puts(dlerror());
        entry = dlsym(library, "rootwise_main");
        run(argv);
        pthread_t other;
        if (pthread_create(&other, NULL, run, argv) || pthread_join(other, NULL)) abort();
    }
    return status;
}
