#include "parse/guard.h"

#include "model/limits.h"
#include "support/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

static const int SIGNALS[] = {SIGVTALRM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
enum {
    SIGNAL_COUNT = sizeof SIGNALS / sizeof *SIGNALS,
    TICKS_PER_SECOND = 50
};

/* The messages are made beforehand, since a signal handler cannot format. */
static struct {
    const char *crashed, *too_slow, *too_large;
    long ticks_left, most_kilobytes;
    struct sigaction replaced[SIGNAL_COUNT];
    stack_t replaced_stack;
} guard;

static long peak_kilobytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void on_signal(int number) {
    const char *message = number != SIGVTALRM                       ? guard.crashed
                          : --guard.ticks_left < 0                  ? guard.too_slow
                          : peak_kilobytes() > guard.most_kilobytes ? guard.too_large
                                                                    : NULL;
    if (!message)
        return;
    ssize_t written = write(STDERR_FILENO, message, strlen(message));
    (void)written;
    _exit(EXIT_COULD_NOT_RUN);
}

static void set_budget(const Sources *sources) {
    size_t bytes = 0;
    EACH(Header, header, sources->headers)
        bytes += strlen(header->text);
    long units = 1 + (long)(bytes >> 20);
    long seconds = units * CLANG_SECONDS_PER_MEGABYTE;
    long megabytes = units * CLANG_MEGABYTES_PER_MEGABYTE;
    guard.ticks_left = seconds * TICKS_PER_SECOND;
    guard.most_kilobytes = peak_kilobytes() + megabytes * 1024;

    const Header *first = sources->headers.items[0];
    const char *subject = format("%s: error: this header%s", first->path,
                                 sources->headers.count > 1 ? ", or one read with it," : "");
    guard.crashed = format("%s is nested deeper than the limit of clang's stack, or crashes clang "
                           "in another way\n",
                           subject);
    guard.too_slow = format("%s takes more than the limit of %ld seconds\n", subject, seconds);
    guard.too_large = format("%s takes more than the limit of %ld MiB\n", subject, megabytes);
}

void guard_start(const Sources *sources) {
    static char spare_stack[1 << 17];
    /* Otherwise libclang parses on a thread of its own, where a full stack cannot be handled. */
    setenv("LIBCLANG_NOTHREADS", "1", 1);
    setenv("LIBCLANG_DISABLE_CRASH_RECOVERY", "1", 1);
    set_budget(sources);
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack},
                &guard.replaced_stack);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
    for (int index = 0; index < SIGNAL_COUNT; index++)
        sigaction(SIGNALS[index], &action, &guard.replaced[index]);
    struct timeval tick = {.tv_usec = 1000000 / TICKS_PER_SECOND};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){tick, tick}, NULL);
}

void guard_stop(void) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    for (int index = 0; index < SIGNAL_COUNT; index++)
        sigaction(SIGNALS[index], &guard.replaced[index], NULL);
    sigaltstack(&guard.replaced_stack, NULL);
}
