/* Reports all that a program can learn about how it was started, as NUL-ended keys and values.
 *
 * PROBE_OUT names a file to use instead of stdout, PROBE_EXIT is the exit status, and with
 * PROBE_DEAF standard input is left unread. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *out;

#define REPORT(key, format, ...) fprintf(out, key "%c" format "%c", 0, __VA_ARGS__, 0)

static void report_content(const char *key, int descriptor) {
    char chunk[4096];
    fprintf(out, "%s%c", key, 0);
    for (ssize_t length; (length = read(descriptor, chunk, sizeof chunk)) > 0;)
        fwrite(chunk, 1, length, out);
    fputc(0, out);
}

int main(int argc, char **argv, char **envp) {
    char *text, directory[4096];
    size_t size;
    out = open_memstream(&text, &size);

    REPORT("pid", "%d", getpid());
    for (int i = 0; i < argc; i++) REPORT("arg", "%s", argv[i]);
    for (char **entry = envp; *entry; entry++) REPORT("env", "%s", *entry);
    REPORT("cwd", "%s", getcwd(directory, sizeof directory) ? directory : "(gone)");
    mode_t mask = umask(0);
    umask(mask);
    REPORT("umask", "%o", mask);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        REPORT("limit", "%d %lu %lu", resource, limit.rlim_cur, limit.rlim_max);
    }
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        struct stat status;
        if (!fstat(descriptor, &status))
            REPORT("fd", "%d %o %o", descriptor, status.st_mode & S_IFMT, fcntl(descriptor, F_GETFL));
    }
    sigset_t blocked, pending;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        if (action.sa_handler == SIG_IGN) REPORT("ignored", "%d", number);
        if (sigismember(&blocked, number)) REPORT("blocked", "%d", number);
        if (sigismember(&pending, number)) REPORT("pending", "%d", number);
    }
    for (int i = 1; i < argc; i++)
        if (!strncmp(argv[i], "/dev/fd/", 8)) report_content("file", open(argv[i], O_RDONLY));
    if (!getenv("PROBE_DEAF")) report_content("stdin", 0);

    fclose(out);
    const char *path = getenv("PROBE_OUT"), *status = getenv("PROBE_EXIT");
    FILE *destination = path ? fopen(path, "w") : stdout;
    if (!destination || fwrite(text, 1, size, destination) != size || fclose(destination)) return 99;
    return status ? atoi(status) : 0;
}
