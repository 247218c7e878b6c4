/* The program forks. The child carries on under resource limits, and the parent only waits for it
 * and passes on how it ended. */
#include "parse/guard.h"

#include "model/limits.h"
#include "support/files.h"
#include "support/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int LIMITED[] = {RLIMIT_CPU, RLIMIT_DATA, RLIMIT_CORE};
enum {
    LIMIT_COUNT = sizeof LIMITED / sizeof *LIMITED
};

static struct rlimit usual_limits[LIMIT_COUNT];
static int parsed[2]; /* a pipe, on which the child says that clang has finished */

/* What the program has so far, which is terabytes under a sanitizer. */
static rlim_t data_bytes(void) {
    static const char path[] = "/proc/self/status", key[] = "VmData:";
    const char *line = access(path, R_OK) == 0 ? strstr(read_text_file(path, 1 << 20), key) : NULL;
    return line ? strtoul(line + strlen(key), NULL, 10) << 10 : 0;
}

static void set_limits(rlim_t seconds, rlim_t megabytes) {
    const rlim_t wanted[LIMIT_COUNT] = {seconds, data_bytes() + (megabytes << 20), 0};
    for (int index = 0; index < LIMIT_COUNT; index++) {
        getrlimit(LIMITED[index], &usual_limits[index]);
        if (wanted[index] < usual_limits[index].rlim_cur)
            setrlimit(LIMITED[index],
                      &(struct rlimit){wanted[index], usual_limits[index].rlim_max});
    }
}

/* Passes `signals` on to the child until it ends, and gives its status. */
static int wait_for(pid_t child, const sigset_t *signals) {
    int status = 0, number;
    while (waitpid(child, &status, WNOHANG) == 0)
        if (sigwait(signals, &number) == 0 && number != SIGCHLD)
            kill(child, number);
    return status;
}

static void explain_signal(int number, const Sources *sources, long seconds, long megabytes) {
    Location where = IN_FILE(((Header *)sources->headers.items[0])->path);
    const char *subject =
        sources->headers.count > 1 ? "this header, or one read with it," : "this header";
    if (number == SIGXCPU)
        fail(where, "%s takes more than the limit of %ld seconds", subject, seconds);
    if (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGABRT)
        fail(where, "%s takes more than the limit of %ld MiB or of clang's stack, or crashes clang",
             subject, megabytes);
}

void guard_start(const Sources *sources) {
    size_t bytes = 0;
    EACH(Header, header, sources->headers)
        bytes += strlen(header->text);
    long units = 1 + (long)(bytes >> 20);
    long seconds = units * CLANG_SECONDS_PER_MEGABYTE;
    long megabytes = units * CLANG_MEGABYTES_PER_MEGABYTE;

    sigset_t signals, usual;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigprocmask(SIG_BLOCK, &signals, &usual);
    fflush(stdout);
    pid_t child = pipe(parsed) == 0 ? fork() : -1;
    if (child < 0)
        fail(NOWHERE, "cannot start a process: %s", strerror(errno));
    close(parsed[child ? 1 : 0]);
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGXCPU, SIG_DFL);
        signal(SIGSEGV, SIG_DFL);
        setenv("LIBCLANG_DISABLE_CRASH_RECOVERY", "1", 1);
        set_limits((rlim_t)seconds, (rlim_t)megabytes);
        sigprocmask(SIG_SETMASK, &usual, NULL);
        return;
    }
    int status = wait_for(child, &signals);
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    if (read(parsed[0], &(char){0}, 1) < 1)
        explain_signal(WTERMSIG(status), sources, seconds, megabytes);
    sigprocmask(SIG_SETMASK, &usual, NULL);
    raise(WTERMSIG(status));
    _exit(EXIT_COULD_NOT_RUN);
}

void guard_stop(void) {
    for (int index = 0; index < LIMIT_COUNT; index++)
        setrlimit(LIMITED[index], &usual_limits[index]);
    if (write(parsed[1], "", 1) < 1)
        fail(NOWHERE, "cannot reach the parent process: %s", strerror(errno));
    close(parsed[1]);
}
