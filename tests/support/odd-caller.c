/* odd-caller PROGRAM ARGV0 [ARG...]: executes PROGRAM from a state that a careless wrapper loses. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char *environment[] = {
        "PROBE_OUT=report", "Z=first", "no equals sign", "=nameless", "Z=second", "EMPTY=",
        "BYTES=\xff\xfe\n\x01", "\xc3(=name", "BASH_FUNC_module%%=() {  eval \"$(lmod \"$@\")\"\n}",
        "LD_LIBRARY_PATH=:/odd;;", NULL,
    };
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    raise(SIGUSR1);
    signal(SIGHUP, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_DFL);
    umask(0027);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){77, 99});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20});
    dup2(open("/dev/null", O_RDONLY | O_NONBLOCK), 9);
    close(0);
    close(1);
    close(2);
    if (argc > 2) execve(argv[1], argv + 2, environment);
    return 99;
}
