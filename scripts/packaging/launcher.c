// bin/rdt-trace of the portable archive. A program can name its loader only by an absolute path, so
// this static one finds the archive's own, wherever that was unpacked. It changes no variable of
// the environment, which the commands that rdt-trace starts would inherit.
#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kFailure = 125 };  // as rdt-trace's own failures

static char* beside(const char* folder, const char* name) {
    char* path = NULL;
    if (asprintf(&path, "%s/../lib/rdt-trace%s", folder, name) < 0) err(kFailure, "cannot start");
    return path;
}

int main(int argc, char** argv) {
    char self[PATH_MAX] = "";
    if (argc < 1 || readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        errx(kFailure, "cannot read /proc/self/exe; mount /proc");
    const char* bin = dirname(self);

    // The kernel names a process after the file that it runs, so the loader is called rdt-trace.
    char* loader = beside(bin, "/rdt-trace");
    char* first[] = {loader,    "--inhibit-cache", "--library-path",       beside(bin, ""),
                     "--argv0", argv[0],           beside(bin, "/program")};
    const size_t count = sizeof first / sizeof *first;
    char** arguments = calloc(count + (size_t)argc, sizeof *arguments);
    if (arguments == NULL) err(kFailure, "cannot start");
    memcpy(arguments, first, sizeof first);
    memcpy(arguments + count, argv + 1, (size_t)argc * sizeof *argv);
    execv(loader, arguments);
    err(kFailure, "cannot run %s, which must stay beside this program's folder", loader);
}
